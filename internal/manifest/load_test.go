package manifest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func named(name, rest string) string { return strings.Replace(head, "refund", name, 1) + rest }

func tree(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

const runs = "run: {builtin: x}\n"

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, tree(map[string]string{
		"a/skill.yaml":        named("a", runs),
		"a/data.yaml":         "description: not a skill",
		"a/SKILL.md":          "notes",
		"group/b/Skill.YML":   named("b", runs),
		"c.yaml":              named("c", ""),
		"c.py":                "",
		"d/SKILL.md":          "\ufeff---\r\nname: pdf-forms\r\ndescription: >\r\n  Fill forms.\r\nlicense: MIT\r\nmetadata: {version: 2.1}\r\n---\r\n# Forms: {[\r\n",
		".git/x/skill.yaml":   "broken: [",
		"skillbus.yaml":       "agents: {}",
		"compose.yaml":        "services: {}\n---\n[",
		"Chart.yaml":          "apiVersion: v2\nname: chart\ndescription: A chart",
		"x_broken.yaml":       "description: a: b",
		"x_copy/skill.yaml":   named("a", runs),
		"x_lost/skill.yaml":   named("lost", "run: {python: lost.py}"),
		"x_no_front/SKILL.md": "# Title",
	}))
	if err != nil {
		t.Fatal(err)
	}
	skills, err := Load(dir)
	var got []string
	for _, s := range skills {
		rel, _ := filepath.Rel(dir, s.Dir)
		got = append(got, strings.TrimSpace(strings.Join([]string{s.Name, s.Version, filepath.ToSlash(rel), s.Run.Python + s.Run.Instructions}, " ")))
	}
	if want := []string{"c 1.0.0 . c.py", "a 1.0.0 a", "pdf-forms 2.1.0 d SKILL.md", "b 1.0.0 group/b"}; !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
	if !skills[2].Harmless() || skills[2].Description != "Fill forms." {
		t.Errorf("SKILL.md gave %+v", skills[2])
	}
	wants := []string{"x_broken.yaml:1: broken YAML", "a 1.0.0 is also in", "skill.yaml:4: run.python: there is no file lost.py", "SKILL.md:1: must start"}
	if err == nil || strings.Count(err.Error(), "\n") != len(wants)-1 {
		t.Fatalf("got %v", err)
	}
	for _, want := range wants {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%v\nlacks %s", err, want)
		}
	}
	for _, one := range []string{"a", "c.yaml", "d/SKILL.md"} {
		if skills, err := Load(filepath.Join(dir, one)); len(skills) != 1 || err != nil {
			t.Errorf("%s: got %d skills, %v", one, len(skills), err)
		}
	}
	for _, none := range []string{t.TempDir(), filepath.Join(dir, "absent")} {
		if _, err := Load(none); err == nil || !strings.Contains(err.Error(), none) {
			t.Errorf("%s: got %v", none, err)
		}
	}
}

func TestLoadFS(t *testing.T) {
	skills, err := LoadFS(tree(map[string]string{"a/skill.yaml": named("a", runs)}))
	if err != nil || len(skills) != 1 || skills[0].Dir != "" {
		t.Errorf("got %+v, %v", skills, err)
	}
}
