package wire_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

var (
	texts = []string{"", "plain", `"quoted" \ <b>&`, "数据 😀", "\x00\x1f\n\u2028\x7f", "cut \xe6\x95"}
	raws  = []string{`{}`, `"a \u00e9\ud83d\ude00 <\/"`, "{ \"n\" :\n9007199254740993, \"a\": [1e400, -0.0, null] }", `null`}
)

// fill sets about half of a value's fields, at every depth.
func fill(v reflect.Value, r *rand.Rand, depth int) {
	if depth > 9 || depth > 0 && r.IntN(3) == 0 {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *json.RawMessage:
		*target = json.RawMessage(raws[r.IntN(len(raws))])
		return
	case *time.Time:
		*target = time.UnixMicro(r.Int64N(1 << 52)).UTC()
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(texts[r.IntN(len(texts))])
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(r.Int64() >> r.IntN(64))
	case reflect.Uint64:
		v.SetUint(r.Uint64() >> r.IntN(64))
	case reflect.Float64:
		v.SetFloat(r.NormFloat64())
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), r, depth+1)
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value, r, depth+1)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(texts[r.IntN(len(texts))]), value)
	case reflect.Slice, reflect.Array:
		if n := r.IntN(3); v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			fill(v.Index(i), r, depth+1)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field, r, depth+1)
			}
		}
	}
}

func meaning(t *testing.T, data []byte) (value any) {
	t.Helper()
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if err := dec.Decode(&value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

// What is stored must not depend on the library that wrote it.
func TestTheCodecAgreesWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, sample := range []any{session.Record{}, session.State{}, wire.Call{}, wire.Report{}, wire.Timer{}, wire.Repeat{}, skill.Manifest{}} {
		for range 300 {
			kind := reflect.TypeOf(sample)
			value := reflect.New(kind)
			fill(value.Elem(), r, 0)
			want, err := json.Marshal(value.Interface())
			if err != nil {
				t.Fatal(err)
			}
			got := wire.JSON(value.Interface())
			if !reflect.DeepEqual(meaning(t, got), meaning(t, want)) || !bytes.Equal(got, wire.JSON(value.Elem().Interface())) {
				t.Fatalf("%s was encoded as\n%s\nwant\n%s", kind, got, want)
			}
			ours, theirs := reflect.New(kind).Interface(), reflect.New(kind).Interface()
			if err := wire.Unmarshal(got, ours); json.Unmarshal(got, theirs) != nil || err != nil || !reflect.DeepEqual(ours, theirs) {
				t.Fatalf("%s was decoded as\n%+v\nwant\n%+v\n%v", got, ours, theirs, err)
			}
		}
	}
}

func FuzzUnmarshalRefusesWhatIsNotJSON(f *testing.F) {
	f.Add([]byte(`{"call":"c","dispatch":1,"outcome":{"status":"ok","data":{"a":[1,"\u00e9"]},"next_context":{"k":2}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var report wire.Report
		if wire.Unmarshal(data, &report) != nil {
			return
		}
		if again, err := wire.Marshal(report); err != nil || !json.Valid(again) {
			t.Errorf("%q was taken in, and cannot be stored: %v", data, err)
		}
	})
}
