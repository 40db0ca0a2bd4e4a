package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/Masterminds/semver/v3"

	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

const instructionsInput = `{"type":"object","properties":{"file":{"type":"string",` +
	`"description":"Leave out to read the instructions, or name a file that they mention to read that."}}}`

// parseInstructions reads a SKILL.md in the Agent Skills format. Other products add fields of
// their own to its front matter, so unknown ones are no error.
func parseInstructions(file string, data []byte) (skill.Manifest, error) {
	text, err := yamlfile.Text(file, data)
	if err != nil {
		return skill.Manifest{}, err
	}
	match := yamlfile.FrontMatter.FindStringSubmatch(text)
	if match == nil {
		return skill.Manifest{}, fmt.Errorf("%s:1: must start with a name and a description between two --- lines", file)
	}
	f, err := yamlfile.Parse(file, []byte(match[1]))
	if err != nil {
		return skill.Manifest{}, err
	}
	m := skill.Manifest{
		Name:        f.Lookup("name"),
		Version:     "1.0.0",
		Description: f.Lookup("description"),
		SideEffects: skill.Effects{skill.NoOp},
		InputSchema: json.RawMessage(instructionsInput),
		Run:         skill.Run{Instructions: filepath.Base(file)},
	}
	if m.Name != "" && '0' <= m.Name[0] && m.Name[0] <= '9' { // the format allows that, and models do not
		m.Name = "skill-" + m.Name
	}
	if version, err := semver.NewVersion(cmp.Or(f.Lookup("metadata.version"), f.Lookup("version"))); err == nil {
		m.Version = version.String()
	}
	if err := Complete(&m); err != nil {
		return skill.Manifest{}, f.Locate(err)
	}
	return m, nil
}
