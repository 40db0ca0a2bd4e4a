package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skillbus/skillbus/internal/authoring/scaffold"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/schemas"
)

type skillsNew struct {
	Name string `arg:"" help:"The skill's name, and its folder's."`
	Kind string `enum:"go,python,http,command" default:"python" help:"How it runs: go, python, http or command."`
	Dir  string `default:"." help:"Where to make the folder."`
	format
}

func (c *skillsNew) Run(console *launch.Console) error {
	files, err := scaffold.Write(c.Dir, c.Name, c.Kind)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(console.Out, map[string]any{"files": files})
	}
	next := []string{"cd " + filepath.Join(c.Dir, c.Name), "skillbus skills lint", "skillbus skills test", "skillbus dev --skills ."}
	if c.Kind == "go" {
		next = append(next[:2], "go mod init "+c.Name+"  # unless it is within a module", "go mod tidy", "go test", "go run .  # beside `skillbus dev`")
	}
	_, err = fmt.Fprintf(console.Out, "Wrote:\n  %s\nNext:\n  %s\n", strings.Join(files, "\n  "), strings.Join(next, "\n  "))
	return err
}

type skillsSchema struct {
	File string `arg:"" optional:"" enum:"skill.yaml,skillbus.yaml" default:"skill.yaml" help:"skill.yaml or skillbus.yaml."`
}

func (c *skillsSchema) Run(console *launch.Console) error {
	_, err := console.Out.Write(map[string][]byte{"skill.yaml": schemas.Skill, "skillbus.yaml": schemas.Config}[c.File])
	return err
}
