package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/skillbus/skillbus/internal/sandbox"
	"github.com/skillbus/skillbus/skill"
)

func TestInstructions(t *testing.T) {
	f := newFixture(t, skill.Run{Instructions: "SKILL.md"})
	f.write(t, "SKILL.md", "\uFEFF---\r\nname: tone\r\n---\r\n\r\nBe brief.\r\n\r\n---\r\n\r\nBe kind.\r\n")
	f.write(t, "notes/a.md", "Sign off.")
	f.write(t, "logo.png", "\x89PNG\x00")
	f.write(t, ".env", "KEY=1")
	f.write(t, "data/journal", "private")
	f.Private = []string{filepath.Join(f.Dir, "data")}
	outside := filepath.Join(t.TempDir(), "outside")
	must(t, os.WriteFile(outside, []byte("outside"), 0o600))
	for link, target := range map[string]string{"out": outside, "env": ".env", "journal": "data/journal"} {
		if err := os.Symlink(target, filepath.Join(f.Dir, link)); err != nil {
			t.Skip(err)
		}
	}

	r := f.open(t)
	read := func(file string) skill.Result { return r.Run(t.Context(), newCall(fmt.Sprintf(`{"file":%q}`, file))) }
	wantData(t, r.Run(t.Context(), newCall(`{}`)), `{"instructions":"Be brief.\n\n---\n\nBe kind.","files":["logo.png","notes/a.md"]}`)
	wantData(t, read("./notes/a.md"), `"Sign off."`)
	wantCode(t, read("logo.png"), skill.InputInvalid)
	wantCode(t, read("notes"), skill.InputInvalid)
	for _, file := range []string{"nothing", ".env", "env", "data/journal", "journal", "out", outside, "../002/outside"} {
		wantCode(t, read(file), skill.NotFound)
	}
}

func TestASkillInTheWorkingFolderCannotReadTheConfiguration(t *testing.T) {
	f := newFixture(t, skill.Run{Instructions: "SKILL.md"})
	t.Chdir(f.Dir)
	f.write(t, "SKILL.md", "Be kind.")
	t.Setenv("SKILLBUS_CONFIG", "live.yaml")
	for _, file := range []string{"skillbus.yaml", "live.yaml"} {
		f.write(t, file, "api_key: sk-1")
		if got := f.open(t).Run(t.Context(), newCall(`{"file":"`+file+`"}`)); got.Status != skill.StatusError {
			t.Errorf("the model reads %s", got.Data)
		}
	}
	if sandbox.Confines() {
		f.Run = skill.Run{Command: []string{"sh", "-c", "cat SKILL.md; cat skillbus.yaml live.yaml || true"}}
		wantData(t, f.open(t).Run(t.Context(), newCall(`{}`)), `"Be kind."`)
	}
}
