package shadow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Difference is one field on which two versions disagree. A side that lacks the field is absent.
type Difference struct {
	// Path is as shadow.ignore takes it. It is "(data)" for the whole, and "(outcome)" if only one side failed or they failed differently.
	Path   string          `json:"path"`
	Live   json.RawMessage `json:"live,omitempty"`
	Shadow json.RawMessage `json:"shadow,omitempty"`
}

const (
	maxDifferences = 8
	maxDepth       = 64
)

// compare reads both results as JSON, so the order of fields and the spelling of numbers do not
// count. Nor do sensitive fields, which one side or both have masked.
func compare(live *wire.Outcome, shadow *wire.Mirrored, ignore []string, hide *mask) []Difference {
	d := differ{hide: hide}
	data := func(o *wire.Outcome) any {
		return decode(jsonpath.Mask(jsonpath.Remove(o.Data, ignore), hide.paths))
	}
	switch a, b := ending(live), ending(&shadow.Outcome); {
	case a != b:
		d.note("(outcome)", a, b)
	case live.Status != skill.StatusOK:
	case live.Object != "" || shadow.Hash != "": // too large to send; both name it by its hash
		if live.Object != shadow.Hash {
			d.note("(data)", size(live), size(&shadow.Outcome))
		}
	default:
		d.walk(nil, data(live), data(&shadow.Outcome))
	}
	return d.found
}

func ending(o *wire.Outcome) string { return cmp.Or(string(o.Code), string(o.Status)) }

func size(o *wire.Outcome) string { return strconv.Itoa(max(o.Size, len(o.Data))) + " bytes" }

func decode(doc json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(doc))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // no data reads as null
	return value
}

type differ struct {
	hide  *mask
	found []Difference
}

// absent stands for a field or element that only the other side has.
type absent struct{}

func (d *differ) walk(path []string, live, shadow any) {
	if len(d.found) == maxDifferences {
		return
	}
	a, aNests := children(live)
	b, bNests := children(shadow)
	if aNests == 0 || aNests != bNests {
		if aNests != bNests || !sameLeaf(live, shadow) {
			d.note(cmp.Or(strings.Join(path, "."), "(data)"), live, shadow)
		}
		return
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d.walk(append(path, name), child(a, name), child(b, name))
	}
}

// children returns those of an object or array, with its opening bracket. For a leaf that is 0.
func children(value any) (map[string]any, byte) {
	switch v := value.(type) {
	case map[string]any:
		return v, '{'
	case []any:
		elements := make(map[string]any, len(v))
		for i, element := range v {
			elements[strconv.Itoa(i)] = element
		}
		return elements, '['
	}
	return nil, 0
}

func child(children map[string]any, name string) any {
	if value, ok := children[name]; ok {
		return value
	}
	return absent{}
}

func sameLeaf(a, b any) bool {
	x, xOK := a.(json.Number)
	y, yOK := b.(json.Number)
	if a == b || !xOK || !yOK || len(x)+len(y) > maxText {
		return a == b
	}
	p, _, pErr := apd.NewFromString(string(x))
	q, _, qErr := apd.NewFromString(string(y))
	return pErr == nil && qErr == nil && p.Cmp(q) == 0
}

func (d *differ) note(path string, live, shadow any) {
	show := func(value any) json.RawMessage {
		if value == (absent{}) {
			return nil
		}
		return d.hide.part(wire.JSON(value))
	}
	d.found = append(d.found, Difference{Path: d.hide.text(path), Live: show(live), Shadow: show(shadow)})
}
