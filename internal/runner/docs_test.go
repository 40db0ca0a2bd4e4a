package runner_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/skill"
)

// A page's example is its code blocks, each under a file name, and its table of calls.
var (
	exampleFile = regexp.MustCompile("(?m)^`([\\w./]+)`[\\w, ]*\n\n```\\w+\n((?s:.*?))```")
	exampleCall = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `(\\{.*?\\})` \\| `(.*)` \\|$")
)

func TestDocumentedExamples(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/runners/*.md")
	if len(pages) == 0 {
		t.Fatal("no pages")
	}
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(page)
			must(t, err)
			runExample(t, strings.ReplaceAll(string(data), "\r\n", "\n"))
		})
	}
}

func runExample(t *testing.T, page string) {
	f, shop := serve(t, skill.HTTP{}, func(w http.ResponseWriter, r *http.Request) {
		if id, ok := strings.CutPrefix(r.URL.Path, "/orders/"); ok && r.Header.Get("Authorization") == "Bearer "+secret {
			fmt.Fprintf(w, `{"id":%q,"state":"shipped"}`, id)
		}
	})
	f.env = map[string]string{"SHOP_URL": shop.URL, "SHOP_KEY": secret, "SHOP_REGION": "north"}
	for _, file := range exampleFile.FindAllStringSubmatch(page, -1) {
		f.write(t, file[1], file[2])
	}
	found, err := manifest.Load(f.Dir)
	must(t, err)
	f.Manifest = found[0].Manifest
	switch run := f.Run; {
	case run.MCP != nil:
		buildMemoryServer(t, f.Dir)
	case run.Python != "":
		need(t, "python3")
	case run.Process != nil:
		need(t, run.Process[0])
	case run.Command != nil:
		need(t, "sh")
	}

	skills, calls := byName(t, f), exampleCall.FindAllStringSubmatch(page, -1)
	if len(calls) == 0 {
		t.Fatal("the page shows no call")
	}
	for _, call := range calls {
		wantData(t, skills[call[1]].Runner.Run(t.Context(), newCall(call[2])), call[3])
	}
}
