package session_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/session/sessiontest"
)

var update = flag.Bool("update", false, "record the output of the scripts in testdata anew")

// TestScripts plays each file in testdata. A paragraph is one session: its line with == names the
// rule, those with > are for [sessiontest.Player], and indented ones are the recorded output.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var played strings.Builder
			for scenario := range strings.SplitAfterSeq(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n\n") {
				got := play(scenario)
				if played.WriteString(got); got != scenario && !*update {
					t.Errorf("got\n%s\nwant\n%s\nIf the change is meant, run with -update.", got, scenario)
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(played.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func play(scenario string) string {
	var out strings.Builder
	player := sessiontest.NewPlayer()
	for line := range strings.Lines(scenario) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		out.WriteString(line)
		if input, is := strings.CutPrefix(line, ">"); is {
			for output := range strings.Lines(player.Play(input)) {
				out.WriteString("    " + output)
			}
		}
	}
	return out.String()
}
