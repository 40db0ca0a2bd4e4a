package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/skillbus/skillbus/internal/authoring"
	"github.com/skillbus/skillbus/internal/authoring/lint"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/skills"
)

type skillsLint struct {
	Paths   []string `arg:"" optional:"" default:"." sep:"none" help:"Manifests, skills' folders, or folders of them."`
	Catalog bool     `help:"Let the skills name those in the running catalog too."`
	Strict  bool     `help:"Exit with 1 for a warning too."`
	format
}

func (c *skillsLint) Run(ctx context.Context, console *launch.Console, root *root) error {
	shipped, err := manifest.LoadFS(skills.FS)
	elsewhere := authoring.Manifests(shipped)
	if c.Catalog {
		elsewhere, err = root.liveSkills(ctx, console)
	}
	if err != nil {
		return err
	}
	report := lint.Paths(c.Paths, skills.Builtins(os.Getenv), elsewhere)
	errs, warnings := report.Count(lint.Error), report.Count(lint.Warning)
	failed := errs > 0 || c.Strict && warnings > 0
	if c.JSON {
		return exitStatus(printJSON(console.Out, report), failed)
	}
	for _, finding := range report.Findings {
		fmt.Fprintln(console.Out, oneLine(finding.String()))
	}
	_, err = fmt.Fprintf(console.Out, "%s, %s, %s\n", count(report.Skills, "skill"), count(errs, "error"), count(warnings, "warning"))
	return exitStatus(err, failed)
}
