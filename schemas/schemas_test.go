package schemas

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

func TestSchemasFollowTheGoTypes(t *testing.T) {
	for name, c := range map[string]struct {
		text []byte
		of   reflect.Type
	}{"skill": {Skill, reflect.TypeFor[skill.Manifest]()}, "skillbus": {Config, reflect.TypeFor[config.Config]()}} {
		if _, err := schema.Compile(c.text); err != nil { // it refuses a $ref to another file
			t.Fatal(err)
		}
		root := gjson.ParseBytes(c.text)
		compare(t, name, root, root, c.of)
	}
}

var jsonTypes = map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer",
	reflect.Float64: "number", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object"}

func compare(t *testing.T, path string, root, s gjson.Result, of reflect.Type) {
	if of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	if of == reflect.TypeFor[json.RawMessage]() || of.Kind() == reflect.Interface {
		return
	}
	if name, ok := strings.CutPrefix(s.Get("$ref").Str, "#/$defs/"); ok {
		s = root.Get("$defs." + name)
	}
	if long := s.Get("anyOf.1"); long.Exists() { // the first is a short form
		s = long
	}
	if !s.Get("enum").Exists() && !strings.Contains(s.Get("type").Raw, `"`+jsonTypes[of.Kind()]+`"`) {
		t.Errorf("%s has the type %s in the schema, and %s in Go", path, s.Get("type").Raw, of)
	}
	switch of.Kind() {
	case reflect.Slice:
		compare(t, path+"[]", root, s.Get("items"), of.Elem())
	case reflect.Map:
		compare(t, path+".*", root, s.Get("additionalProperties"), of.Elem())
	case reflect.Struct:
		properties := s.Get("properties").Map()
		for field := range of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.IsExported() || name == "-" {
				continue
			}
			if properties[name].Get("description").Str == "" {
				t.Errorf("the schema lacks %s.%s, or its description", path, name)
				continue
			}
			compare(t, path+"."+name, root, properties[name], field.Type)
			delete(properties, name)
		}
		for name := range properties {
			t.Errorf("the schema has %s.%s, which Go lacks", path, name)
		}
	}
}

func TestManifestsFitTheSchema(t *testing.T) {
	s, _ := schema.Compile(Skill)
	shipped, _ := filepath.Glob("../skills/*/skill.yaml")
	shop, _ := filepath.Glob("../examples/shop/*/skill.yaml")
	if len(shipped) == 0 || len(shop) == 0 {
		t.Fatal("no manifests")
	}
	check := func(text []byte) error {
		var document json.RawMessage
		f, err := yamlfile.Parse("", text)
		if err != nil || f.Decode(&document) != nil {
			t.Fatalf("cannot read %s", text)
		}
		return s.Check(document)
	}
	for _, file := range slices.Concat(shipped, shop) {
		text, _ := os.ReadFile(file)
		if err := check(text); err != nil {
			t.Errorf("%s: %v", file, err)
		}
		if check(append(text, "timeout: 3\n"...)) == nil {
			t.Errorf("%s fits with an unknown field", file)
		}
	}
}
