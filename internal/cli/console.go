package cli

import "github.com/skillbus/skillbus/internal/console/made"

// consoleFlags belong to the commands that serve the console.
type consoleFlags struct {
	ConsoleHost []string `env:"SKILLBUS_CONSOLE_HOSTS" placeholder:"HOST" help:"A host that skills made in the console may call, by HTTPS unless it starts with http://. Repeatable."`
	ConsoleEnv  []string `env:"SKILLBUS_CONSOLE_ENV" placeholder:"NAME" help:"A variable that those skills may read. Repeatable."`
}

func (f consoleFlags) policy() (made.Policy, error) {
	return made.NewPolicy(f.ConsoleHost, f.ConsoleEnv)
}
