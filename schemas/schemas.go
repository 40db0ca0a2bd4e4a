// Package schemas holds the JSON Schemas of the files that people write, for their editors.
package schemas

import _ "embed"

// Skill is the schema of skill.yaml.
//
//go:embed skill.schema.json
var Skill []byte

// Config is the schema of skillbus.yaml.
//
//go:embed skillbus.schema.json
var Config []byte
