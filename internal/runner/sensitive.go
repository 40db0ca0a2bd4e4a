package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/skill"
)

const (
	// minSensitiveBytes takes in a card's security code.
	minSensitiveBytes = 3
	// logLag is how long after a call its program's output may still reach the log.
	logLag = 2 * time.Second
)

// sensitiveValues holds a *strings.Replacer for the sensitive arguments of each recent call.
// A line of a program's output does not say which call it belongs to, so all of them apply.
type sensitiveValues struct{ hiders sync.Map }

func (s *sensitiveValues) hide(text string) string {
	for hider := range s.hiders.Range {
		text = hider.(*strings.Replacer).Replace(text)
	}
	return text
}

// discreet keeps the sensitive arguments of a runner's calls out of the log.
type discreet struct {
	Runner
	paths  []string
	values *sensitiveValues
}

func (d discreet) Run(ctx context.Context, call *skill.Call) skill.Result {
	forms := map[string]bool{}
	collectMasked(forms, gjson.ParseBytes(call.Arguments), gjson.ParseBytes(jsonpath.Mask(call.Arguments, d.paths)))
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(forms), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, form, "***")
	}
	hider := strings.NewReplacer(pairs...)
	d.values.hiders.Store(hider, nil)
	defer func() { time.AfterFunc(logLag, func() { d.values.hiders.Delete(hider) }) }()
	return d.Runner.Run(ctx, call)
}

// collectMasked gathers the spellings of each string and number in plain that masked lacks.
func collectMasked(forms map[string]bool, plain, masked gjson.Result) {
	switch {
	case plain.Raw == masked.Raw:
	case plain.IsObject():
		twins := masked.Map()
		for name, child := range plain.ForEach {
			collectMasked(forms, child, twins[name.Str])
		}
	case plain.IsArray():
		twins := masked.Array()
		for i, child := range plain.Array() {
			var twin gjson.Result
			if i < len(twins) {
				twin = twins[i]
			}
			collectMasked(forms, child, twin)
		}
	case plain.Type == gjson.String, plain.Type == gjson.Number:
		for _, form := range append(spellings(plain.String()), strings.Trim(plain.Raw, `"`)) {
			if len(form) >= minSensitiveBytes {
				forms[form] = true
			}
		}
	}
}
