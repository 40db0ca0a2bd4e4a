package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
)

// maxDigits bounds a number's length and its exponent. The validator computes with exact
// fractions, on which 1e999999 would take seconds.
const maxDigits = 1000

// decode reads JSON with numbers kept as written, and reports whether an object repeats a name.
func decode(raw []byte) (doc any, repeats bool, err error) {
	if !json.Valid(raw) {
		return nil, false, fmt.Errorf("broken JSON: %w", json.Unmarshal(raw, new(any)))
	}
	var d decoder
	doc = d.value(gjson.ParseBytes(raw), 0)
	return doc, d.repeats, d.err
}

type decoder struct {
	repeats bool
	err     error
}

var (
	errTooDeep   = fmt.Errorf("the JSON is nested over %d levels deep", event.MaxDepth)
	errBigNumber = errors.New("a number has over " + strconv.Itoa(maxDigits) + " digits")
)

func (d *decoder) value(v gjson.Result, depth int) any {
	switch {
	case v.Type == gjson.Number:
		if tooBig(v.Raw) {
			d.err = errBigNumber
		}
		return json.Number(v.Raw)
	case v.Type != gjson.JSON:
		return v.Value()
	case depth >= event.MaxDepth:
		d.err = errTooDeep
		return nil
	case v.IsArray():
		elements := []any{}
		for _, element := range v.ForEach {
			elements = append(elements, d.value(element, depth+1))
		}
		return elements
	}
	fields := map[string]any{}
	for key, field := range v.ForEach {
		_, repeated := fields[key.Str]
		d.repeats = d.repeats || repeated
		fields[key.Str] = d.value(field, depth+1)
	}
	return fields
}

func tooBig(number string) bool {
	exponent := 0
	if e := strings.IndexAny(number, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(number[e+1:]) // out of range gives the largest int
	}
	return len(number) > maxDigits || exponent > maxDigits || exponent < -maxDigits
}
