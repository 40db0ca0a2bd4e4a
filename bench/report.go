package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// report gathers figures into tables. A figure that is added again is another sample of it.
type report struct {
	Setup  []string `json:"setup"`
	Tables []*table `json:"tables"`
	failed int
}

type table struct {
	Title string   `json:"title"`
	Rows  []*row   `json:"rows"`
	Notes []string `json:"notes,omitempty"`
}

type row struct {
	Name  string  `json:"name"`
	Cells []*cell `json:"cells"`
}

// figure is one number. Those of one column with a Part, such as a process, are shown together.
type figure struct {
	Column string  `json:"column"`
	Part   string  `json:"part,omitempty"`
	Value  float64 `json:"value"`
}

// cell is a figure with the samples behind it, or else a text.
type cell struct {
	figure
	Samples []float64 `json:"samples,omitempty"`
	Text    string    `json:"text,omitempty"`
}

// entry returns the element that matches, after adding fresh if none does.
func entry[T any](list *[]*T, matches func(*T) bool, fresh *T) *T {
	if i := slices.IndexFunc(*list, matches); i >= 0 {
		return (*list)[i]
	}
	*list = append(*list, fresh)
	return fresh
}

func (r *report) table(title string) *table {
	return entry(&r.Tables, func(t *table) bool { return t.Title == title }, &table{Title: title})
}

func (t *table) row(name string) *row {
	return entry(&t.Rows, func(r *row) bool { return r.Name == name }, &row{Name: name})
}

func (r *row) cell(column, part string) *cell {
	return entry(&r.Cells, func(c *cell) bool { return c.Column == column && c.Part == part }, &cell{figure: figure{Column: column, Part: part}})
}

// add records samples. A cell's value is their median, but failures are added up.
func (r *report) add(title, name string, figures ...figure) {
	row := r.table(title).row(name)
	for _, f := range figures {
		c := row.cell(f.Column, f.Part)
		c.Samples = append(c.Samples, f.Value)
		if sorted := slices.Sorted(slices.Values(c.Samples)); f.Column == failures {
			c.Value += f.Value
		} else {
			c.Value = (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
		}
	}
	log.Print(row.markdown(r.table(title).columns()))
}

// value is NaN for what was not measured, and for a row in which turns failed.
func (r *report) value(title, name, column string) float64 {
	value := math.NaN()
	for _, t := range r.Tables {
		for _, row := range t.Rows {
			if t.Title != title || row.Name != name {
				continue
			}
			for _, c := range row.Cells {
				if c.Column == failures && c.Value > 0 {
					return math.NaN()
				} else if c.Column == column {
					value = c.Value
				}
			}
		}
	}
	return value
}

func (r *report) note(title, text string) {
	if t := r.table(title); !slices.Contains(t.Notes, text) {
		log.Print(text)
		t.Notes = append(t.Notes, text)
	}
}

func (r *report) fail(title, name string, err error) {
	r.failed++
	r.note(title, fmt.Sprintf("**%s failed:** %s", name, strings.Join(strings.Fields(err.Error()), " ")))
}

func (r *report) err() error {
	if r.failed > 0 {
		return fmt.Errorf("%d measurements failed; the notes under the tables say why", r.failed)
	}
	return nil
}

func (r *report) save(path string) error {
	if path == "" {
		return nil
	}
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func (r *report) markdown() string {
	var out strings.Builder
	out.WriteString("- " + strings.Join(r.Setup, "\n- ") + "\n")
	for _, t := range r.Tables {
		fmt.Fprintf(&out, "\n## %s\n", t.Title)
		columns := t.columns()
		if len(t.Rows) > 0 {
			fmt.Fprintf(&out, "\n| | %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat(" --- |", len(columns)+1))
		}
		for _, row := range t.Rows {
			fmt.Fprintln(&out, row.markdown(columns))
		}
		for _, note := range t.Notes {
			fmt.Fprintf(&out, "\n%s\n", note)
		}
	}
	return out.String()
}

func (t *table) columns() (names []string) {
	for _, row := range t.Rows {
		for _, c := range row.Cells {
			if !slices.Contains(names, c.Column) {
				names = append(names, c.Column)
			}
		}
	}
	return names
}

func (r *row) markdown(columns []string) string {
	texts := []string{r.Name}
	for _, column := range columns {
		var parts []string
		for _, c := range r.Cells {
			if c.Column == column {
				parts = append(parts, c.String())
			}
		}
		texts = append(texts, strings.Join(parts, ", "))
	}
	return "| " + strings.Join(texts, " | ") + " |"
}

func (c *cell) String() string {
	if c.Text != "" {
		return c.Text
	}
	return strings.TrimSpace(c.Part + " " + number(c.Value))
}

// number keeps three digits, or all of the whole part.
func number(v float64) string {
	if math.Abs(v) >= 100 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func count(n int, unit string) string {
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprint(n, " ", unit)
}

func syncName(sync bool) string {
	if sync {
		return "sync"
	}
	return "no sync"
}
