package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/skillbus/skillbus/internal/launch"
)

// format is the flag of every command that prints data.
type format struct {
	JSON bool `name:"json" help:"Print JSON."`
}

// harmful reports whether a terminal would act on r instead of showing it, or reorder the text around it.
func harmful(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r)
}

// plain makes others' text safe to show.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if harmful(r) {
			return -1
		}
		return r
	}, text)
}

// oneLine is plain for text that must not pass for a line of ours.
func oneLine(text string) string { return strings.Join(strings.Fields(plain(text)), " ") }

// brief is oneLine, cut to a number of characters.
func brief(text string, limit int) string {
	if runes := []rune(oneLine(text)); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return oneLine(text)
}

// exact spells JSON with escapes for what a terminal would act on, so that it is safe to show and means the same.
func exact(text []byte) string {
	var b strings.Builder
	for _, r := range string(text) {
		if harmful(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// printJSON writes v on one line.
func printJSON(w io.Writer, v any) error {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(w, exact([]byte(b.String())))
	return err
}

// table says how to print a list for a person.
type table[T any] struct {
	// header has a tab between columns.
	header string
	row    func(T) []any
	// empty is said in place of a table with no rows.
	empty string
}

func (t table[T]) print(console *launch.Console, f format, rows []T) error {
	if f.JSON {
		return printJSON(console.Out, append([]T{}, rows...))
	}
	if len(rows) == 0 {
		_, err := fmt.Fprintln(console.Err, t.empty)
		return err
	}
	w := tabwriter.NewWriter(console.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, t.header)
	for _, row := range rows {
		var cells []string
		for _, cell := range t.row(row) {
			cells = append(cells, oneLine(fmt.Sprint(cell)))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// span rounds a duration to what a person wants to read.
func span(d time.Duration) string {
	switch d = d.Abs(); {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < 48*time.Hour:
		return strings.Replace(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// relative says when t is, as seen from now.
func relative(t time.Time) string {
	switch d := time.Until(t); {
	case t.IsZero():
		return "-"
	case d > 0:
		return "in " + span(d)
	default:
		return span(d) + " ago"
	}
}

// count spells "1 turn" and "2 turns".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// dash keeps an empty cell from looking like a missing column.
func dash(cell string) string { return cmp.Or(cell, "-") }
