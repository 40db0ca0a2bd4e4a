package searchdocs

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/skillbus/skillbus/skill"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir, name, text string) {
	name = filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(t, os.WriteFile(name, []byte(text), 0o644))
}

func ask(t testing.TB, docs skill.Builtin, query string) (out output, result skill.Result) {
	result, err := docs.Run(t.Context(), &skill.Call{Arguments: fmt.Appendf(nil, `{"query":%q}`, query)})
	check(t, err)
	if result.Status == skill.StatusOK {
		check(t, json.Unmarshal(result.Data, &out))
	}
	return out, result
}

func TestHandbook(t *testing.T) {
	docs := New("")
	for query, want := range map[string]string{
		"What is the refund policy?":           "Returns and refunds > Refund policy",
		"my item arrived damaged":              "Returns and refunds > Damaged or wrong items",
		"How long does express shipping take?": "Shipping > Delivery times and prices",
		"退货需要什么条件？":                            "购物须知 > 退货与退款政策",
		"电器保修多久":                               "购物须知 > 保修",
	} {
		if out, _ := ask(t, docs, query); len(out.Matches) == 0 || out.Matches[0].Heading != want {
			t.Errorf("%q finds %+v; want %s first", query, out.Matches, want)
		}
	}
	for _, query := range []string{"what is a quasar", "量子电动力学是什么", "???"} {
		if _, result := ask(t, docs, query); string(result.Data) != `{"matches":[]}` || !strings.HasPrefix(result.Summary, "Nothing") {
			t.Errorf("%q gives %s, %q; want nothing", query, result.Data, result.Summary)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const page = "---\ntitle: Rules\n---\nZoo\n===\n\n## [Cats](cats.md) [![new](new.svg)](log.md) ##\n\n```sh\n# no heading\n```\nFeed the ocelot.\n"
	want := match{Line: 12, Heading: "Zoo > Cats", Snippet: "```sh\n# no heading\n```\nFeed the ocelot."}
	windows := strings.ReplaceAll(page, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	check(t, err)
	for name, text := range map[string]string{
		"pasted.md": strings.ReplaceAll(page, " ", "\u00a0"),
		"plain.md":  page, "BOM.MD": "\ufeff" + windows, "a b/wide.markdown": wide, "mac.md": strings.ReplaceAll(page, "\n", "\r"),
	} {
		dir := t.TempDir()
		write(t, dir, name, text)
		want.File = name
		if out, _ := ask(t, New(dir), "ocelots"); !slices.Equal(out.Matches, []match{want}) {
			t.Errorf("got %+v; want %+v", out, want)
		}
	}
}

func TestWhatIsNotRead(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "docs")
	for _, name := range []string{"private.md", "docs/.git/a.md", "docs/.draft.md", "docs/node_modules/a.md", "docs/a.txt"} {
		write(t, outside, name, "ocelot")
	}
	write(t, dir, "latin1.md", "ocelot caf\xe9 au lait")
	write(t, dir, "huge.md", strings.Repeat("ocelot  ", maxFileBytes/8+1))
	if err := os.Symlink(filepath.Join("..", "private.md"), filepath.Join(dir, "link.md")); err != nil {
		t.Skipf("no symbolic links here: %v", err)
	}
	check(t, os.Symlink(outside, filepath.Join(dir, "up")))
	out, _ := ask(t, New(dir), "ocelot")
	want := []string{"huge.md: not a plain file of at most 8 MB", "latin1.md: not UTF-8 text; save it as UTF-8", "link.md: path escapes from parent"}
	if len(out.Matches) > 0 || !slices.Equal(out.Skipped, want) {
		t.Errorf("got %+v; want no match, and %q", out, want)
	}
	if _, result := ask(t, New(filepath.Join(dir, "absent")), "ocelot"); !strings.Contains(result.Message, "DOCS_DIR") {
		t.Errorf("a missing folder gives %+v", result)
	}
}

func TestEditsAreNoticed(t *testing.T) {
	for others, delay := range map[int]time.Duration{0: 0, smallFolder + 1: recheck} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			for i := range others {
				write(t, dir, fmt.Sprint(i, ".md"), "filler")
			}
			docs := New(dir)
			expect := func(want ...string) {
				t.Helper()
				time.Sleep(delay)
				out, _ := ask(t, docs, "price")
				if !slices.EqualFunc(out.Matches, want, func(m match, snippet string) bool { return m.Snippet == snippet }) {
					t.Errorf("beside %d files: got %+v; want %q", others, out.Matches, want)
				}
			}
			expect()
			write(t, dir, "a.md", "price 5")
			expect("price 5")
			write(t, dir, "a.md", "price 50")
			expect("price 50")
			check(t, os.Remove(filepath.Join(dir, "a.md")))
			expect()
		})
	}
}

func TestPassagesLoseNothing(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\n\n", "# ", "## ", "---\n", "===\n", "```", "> ", "- ", "    ", "\t", "Q", strings.Repeat("- > ", maxNesting), strings.Repeat("- ", 10), strings.Repeat("字", 300), strings.Repeat("word ", 90)})
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(pieces, 0, 40).Draw(t, "pieces"), "")
		lines, found := strings.Split(source, "\n"), 0
		for _, p := range split(source) {
			first, _, _ := strings.Cut(p.text, "\n")
			if len(p.text) > maxPassageBytes || !utf8.ValidString(p.text) || p.heading == "" && !strings.Contains(lines[p.line-1], first) {
				t.Fatalf("bad passage %+v", p)
			}
			found += strings.Count(p.text+p.heading, "Q")
		}
		if want := strings.Count(source, "Q"); found < want {
			t.Fatalf("%d of %d words are left", found, want)
		}
	})
}

func BenchmarkSearch5000Files(b *testing.B) {
	page, err := handbook.ReadFile("handbook/returns.md")
	check(b, err)
	dir := b.TempDir()
	for i := range 5000 {
		write(b, dir, fmt.Sprintf("%d/%d.md", i%50, i), strings.Repeat(string(page), 4))
	}
	docs := New(dir)
	ask(b, docs, "refund")
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			ask(b, New(dir), "refund for a damaged item")
		}
	})
	b.Run("later", func(b *testing.B) {
		for b.Loop() {
			ask(b, docs, "refund for a damaged item")
		}
	})
}
