package cli

// authorCommands are the tools of someone who writes skills.
type authorCommands struct{}
