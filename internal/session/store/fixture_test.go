package store

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/sessiontest"
	"github.com/skillbus/skillbus/internal/wire"
)

// A fixture is a folder in testdata with a journal, and a snapshot of the state after it, as one
// version wrote them. Users have such data, so a released fixture is NEVER rewritten or removed:
// if it fails, mend the code. To cover a new format or fact, add to story and write a new fixture.
var newFixture = flag.String("new-fixture", "", "write a fixture to this folder of testdata, which must not exist")

// story has every kind of fact, and ends with a call in every phase that waits.
var story = `
chat {"id":"gone","message":"Forget this."}
control {"action":"erase"}
` + strings.Repeat("chat Hello\nsay Hello.\n", 32) + `
chat {"id":"r1","message":"Refund me.","user":{"id":"u1","roles":["hr"],"attributes":{"tier":2}},"metadata":{"k":1}}
call payout; flaky; lookup {"order":7}; ticket {"n":1}
release
control {"action":"approve","call":"$payout","by":{"id":"u2"}}
control {"action":"approve","call":"$payout","by":{"id":"u3","roles":["supervisor"]}}
error $payout outcome_unknown
error $flaky timeout
error $lookup2 timeout
control {"action":"complete","call":"$lookup","result":{"status":"ok","data":"é <b>","summary":"Found","next_context":{"order":7}}}
report $lookup {"status":"pending"}
report $ticket {"status":"pending"}
alarm $ticket
say Done.
control {"action":"feedback","request":"r1","score":0.5,"reason":"slow"}
batch {"id":"r2","message":"Export it."}
call export; export
say Started.
progress $export2 half way
ok $export
summarize It is exported.
chat {"id":"r3","message":"Never mind."}
call lookup
control {"action":"cancel","request":"r3"}
chat {"id":"r4","message":"Book it.","stream":true}
call trip; enriched; refund {"amount":"5"}; notify; flaky; trip
ok $trip
report $notify {"status":"pending"}
error $flaky2 timeout
ok $trip2
ok $book3
error $book4 outcome_unknown
chat {"id":"r5","skill":"lookup","arguments":{"order":8}}
`

func writeFixture(t *testing.T, dir string) {
	p := sessiontest.NewPlayer()
	p.Play(story)
	var journal []byte
	for _, record := range p.Records {
		journal = append(append(journal, wire.JSON(record)...), '\n')
	}
	r := &rig{T: t}
	r.must(os.Mkdir(dir, 0o755))
	r.must(os.WriteFile(filepath.Join(dir, "journal.jsonl"), journal, 0o644))
	r.must(os.WriteFile(filepath.Join(dir, "snapshot.json"), append(wire.JSON(snapshot{session.Format, p.State}), '\n'), 0o644))
}

func TestFixturesOpenToTheSameState(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", *newFixture))
	}
	dirs, _ := filepath.Glob("testdata/format*")
	covered := map[string]any{}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { openFixture(newRig(t, redisURL(t)), dir, covered) })
	}
	for field := range reflect.TypeFor[session.Fact]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); covered[name] == nil {
			t.Errorf("no fixture has the fact %s", name)
		}
	}
}

func openFixture(r *rig, dir string, covered map[string]any) {
	journal, err := os.ReadFile(filepath.Join(dir, "journal.jsonl"))
	r.must(err)
	stored, err := os.ReadFile(filepath.Join(dir, "snapshot.json"))
	r.must(err)
	for line := range bytes.Lines(journal) {
		_, err := r.bus.Journal.Publish(r.Context(), bus.Journal.Of(r.id), nil, line)
		r.must(err)
		var record struct{ Facts []json.RawMessage }
		r.must(json.Unmarshal(line, &record))
		for _, fact := range record.Facts {
			r.must(json.Unmarshal(fact, &covered))
		}
	}

	// The stored text is the measure, since a field that the code has lost would be absent from both sides.
	var want struct{ State any }
	r.must(json.Unmarshal(stored, &want))
	check := func(how string, state *session.State) {
		var got any
		if r.must(json.Unmarshal(wire.JSON(state), &got)); !reflect.DeepEqual(got, want.State) {
			r.Errorf("%s gives\n%s\nwant\n%s", how, wire.JSON(got), wire.JSON(want.State))
		}
	}
	replayed := &session.State{}
	for e, err := range r.Journal.Entries(r.Context(), r.id, 0) {
		r.must(err)
		replayed = replayed.Apply(&e.Record, e.Seq)
	}
	check("the whole journal", replayed)
	r.State, err = r.Load(r.Context(), r.id, nil)
	r.must(err)
	check("a cold load", r.State)
	r.setSnapshot(stored)
	check("the snapshot", r.snapshots.Read(r.Context(), r.id))
}
