package cli

import (
	"context"
	"os"

	"github.com/skillbus/skillbus/internal/authoring"
	"github.com/skillbus/skillbus/internal/authoring/evaluate"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skills"
)

// authorCommands are the tools of someone who writes skills.
type authorCommands struct {
	New     skillsNew     `cmd:"" help:"Write a new skill that works."`
	Lint    skillsLint    `cmd:"" help:"Find faults and poor wording in manifests."`
	Test    skillsTest    `cmd:"" help:"Run skills on their cases and on boundary inputs, with no broker."`
	Drill   skillsDrill   `cmd:"" help:"Make a skill fail in a private session, and show what the user is told."`
	Schema  skillsSchema  `cmd:"" help:"Print the JSON Schema of skill.yaml or skillbus.yaml, for an editor."`
	Eval    skillsEval    `cmd:"" help:"Measure how often messages find their skills."`
	Overlap skillsOverlap `cmd:"" help:"List the pairs of skills that are likely to be confused."`
	Explain skillsExplain `cmd:"" help:"Show how the skills rank for a message, and why."`
}

// skillSource is the flag of a command that looks at a set of skills.
type skillSource struct {
	Skills []string `sep:"none" placeholder:"PATH" help:"A folder of skills, or a .jsonl file of them. Repeatable (default: the running catalog)."`
}

// offered returns the live version of each skill.
func (s *skillSource) offered(ctx context.Context, console *launch.Console, root *root) ([]*skill.Manifest, error) {
	if len(s.Skills) == 0 {
		return root.liveSkills(ctx, console)
	}
	found, err := authoring.Load(s.Skills, skills.Builtins(os.Getenv))
	if err != nil {
		return nil, err
	}
	return authoring.Offered(ctx, found, root.logger(console))
}

func (r *root) liveSkills(ctx context.Context, console *launch.Console) (live []*skill.Manifest, err error) {
	remote, err := r.connect(ctx, console)
	if err != nil {
		return nil, err
	}
	defer remote.close()
	for _, s := range remote.Catalog.View().Skills {
		if v := s.Foremost(); v != nil {
			live = append(live, v.Manifest)
		}
	}
	return live, nil
}

// agentChoice is the flags of a command that acts as an agent would.
type agentChoice struct {
	Config string `placeholder:"FILE" help:"The agents, models and embeddings (default: skillbus.yaml, if there is one)."`
	Agent  string `placeholder:"NAME" help:"The agent (default: default)."`
}

// agentSkills is the flags of a command that looks at skills through an agent's eyes.
type agentSkills struct {
	skillSource
	agentChoice
}

func (a *agentSkills) open(ctx context.Context, console *launch.Console, root *root) (*evaluate.Agent, error) {
	settings, err := config.Load(a.Config, os.Getenv)
	if err != nil {
		return nil, err
	}
	offered, err := a.offered(ctx, console, root)
	if err != nil {
		return nil, err
	}
	return evaluate.NewAgent(settings, a.Agent, offered, root.logger(console))
}

// exitStatus gives exit status 1, once the findings are printed, if they fail.
func exitStatus(printed error, failed bool) error {
	if printed == nil && failed {
		return launch.ErrReported
	}
	return printed
}
