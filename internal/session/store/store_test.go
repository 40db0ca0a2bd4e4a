package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/nats-io/nuid"
	"github.com/sony/gobreaker/v2"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/sessiontest"
	"github.com/skillbus/skillbus/internal/wire"
)

// rig is one session, played into a real journal.
type rig struct {
	*testing.T
	*Store
	*sessiontest.Player
	bus *bus.Bus
	id  wire.Session
}

// redisURL is TEST_REDIS_URL, or else that of a miniredis.
func redisURL(t *testing.T) string {
	if url := os.Getenv("TEST_REDIS_URL"); url != "" {
		return url
	}
	return "redis://" + miniredis.RunT(t).Addr()
}

func newRig(t *testing.T, url string) *rig {
	r := &rig{T: t, Player: sessiontest.NewPlayer(), bus: bustest.New(t), id: wire.Session{App: "test", ID: nuid.Next()}}
	client, err := Redis(url)
	r.must(err)
	r.Store = New(r.bus, NewSnapshots(client, slog.New(slog.DiscardHandler)))
	t.Cleanup(func() {
		_ = r.DeleteSnapshot(context.Background(), r.id)
		r.Close()
	})
	r.Append = func(record *session.Record) uint64 {
		seq, err := r.Journal.Append(t.Context(), r.id, record)
		r.must(err)
		return seq
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) turns(n int, verb string) {
	for range n {
		r.Play("chat hello\n" + verb + " Hello.")
	}
}

// load wants the store to come up with the player's state, and returns how many messages NATS sent for that.
func (r *rig) load(known *session.State) (reads uint64) {
	r.Helper()
	before := r.bus.Conn.Stats().InMsgs
	state, err := r.Load(r.Context(), r.id, known)
	r.must(err)
	if got, want := wire.JSON(state), wire.JSON(r.State); !bytes.Equal(got, want) {
		r.Fatalf("loaded\n%.2000s\nwant\n%.2000s", got, want)
	}
	return r.bus.Conn.Stats().InMsgs - before
}

func (r *rig) setSnapshot(data []byte) {
	r.must(r.snapshots.redis.Set(r.Context(), SnapshotKey(r.id), data, time.Minute).Err())
}

func TestOnlyOneWriterFollowsARecord(t *testing.T) {
	r := newRig(t, redisURL(t))
	r.load(nil)
	r.turns(1, "say")
	if _, err := r.Journal.Append(t.Context(), r.id, r.Records[1]); !errors.Is(err, bus.ErrConflict) {
		t.Errorf("a second append gave %v", err)
	}
}

func TestOversizedRecords(t *testing.T) {
	large := strings.Repeat("x", 3<<19)
	for name, script := range map[string]string{
		"an answer": "chat hello\nsay " + large,
		"arguments": "chat hello\n" + `call lookup {"text":"` + large + `"}`,
		"a result":  `chat {"skill":"lookup"}` + "\n" + `ok $lookup "` + large + `"`,
		"an error":  `chat {"skill":"lookup"}` + "\n" + `report $lookup {"status":"error","error_code":"e","message":"` + large + `"}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, redisURL(t))
			r.Play(script)
			r.load(nil)
			m, err := r.bus.Journal.Last(t.Context(), bus.Journal.Of(r.id))
			r.must(err)
			var stub session.Record
			r.must(wire.Unmarshal(m.Data, &stub))
			whole := r.Records[len(r.Records)-1]
			if stub.Object == "" || stub.Type != whole.Type || stub.Request != whole.Request || stub.Status != whole.Status {
				t.Errorf("a reader of the journal sees %.300s", m.Data)
			}
			if whole.Data != nil {
				if data, err := r.bus.GetObject(t.Context(), r.id, stub.DataObject); !bytes.Equal(data, whole.Data) {
					t.Errorf("the reply's data is %d bytes, with error %v", len(data), err)
				}
			}
		})
	}
}

func TestNoSnapshotCanMislead(t *testing.T) {
	r := newRig(t, redisURL(t))
	r.turns(8, "say")
	stale := r.State
	r.turns(2, "say")
	cold := r.load(nil)

	other := sessiontest.NewPlayer() // the same session in another journal, at the same sequences
	other.Token()
	other.Play(strings.Repeat("chat secret\nsay Secret.\n", 8))
	foreign := other.State
	other.Play(strings.Repeat("chat secret\nsay Secret.\n", 8))
	tampered := *r.State
	tampered.Summary = "from a later version"

	for name, c := range map[string]struct {
		data  []byte
		reads uint64
	}{
		"current":              {wire.JSON(snapshot{session.Format, r.State}), 1},
		"stale":                {wire.JSON(snapshot{session.Format, stale}), 4},
		"foreign":              {wire.JSON(snapshot{session.Format, foreign}), cold + 1},
		"ahead of the journal": {wire.JSON(snapshot{session.Format, other.State}), cold + 1},
		"of a newer format":    {wire.JSON(snapshot{session.Format + 1, &tampered}), cold},
		"garbage":              {[]byte("\x00{"), cold},
		"empty":                {[]byte(`{"format":1}`), cold},
		"damaged":              {[]byte(`{"format":1,"state":{"seq":16,"calls":[null]}}`), cold + 1},
	} {
		r.setSnapshot(c.data)
		if reads := r.load(nil); reads != c.reads {
			t.Errorf("a snapshot that is %s cost %d reads; want %d", name, reads, c.reads)
		}
	}
	r.load(foreign)
}

func TestAKeptStateIsCachedAndSnapshotted(t *testing.T) {
	r := newRig(t, redisURL(t))
	r.turns(5, "say")
	r.Keep(r.id, r.State)
	r.snapshots.write()
	if r.Cached(r.id) != r.State || r.snapshots.Read(t.Context(), r.id) == nil {
		t.Fatal("the state is not kept")
	}

	before := r.State
	r.Play(`control {"action":"erase"}`)
	r.Keep(r.id, r.State)
	r.must(r.DeleteSnapshot(t.Context(), r.id))
	if r.Cached(r.id) != nil || r.snapshots.Read(t.Context(), r.id) != nil {
		t.Error("the erased session is still kept")
	}
	r.must(r.bus.Journal.Purge(t.Context(), bus.Journal.Of(r.id), r.State.Tombstone.After))
	r.load(before)
	r.must(r.bus.Journal.Purge(t.Context(), bus.Journal.Of(r.id), r.State.Seq))
	r.State = &session.State{}
	r.load(before)
}

func TestTheCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	state := &session.State{Summary: strings.Repeat("x", 1000)}
	c, a, b := newCache(2*sizeOf(state)), wire.Session{ID: "a"}, wire.Session{ID: "b"}
	c.put(a, state)
	c.put(b, state)
	c.put(a, state)
	if c.put(wire.Session{ID: "c"}, state); c.get(a) == nil || c.get(b) != nil {
		t.Error("the wrong state was dropped")
	}
	if c.put(b, &session.State{Summary: strings.Repeat("x", 10_000)}); c.get(b) != nil {
		t.Error("a state larger than the cache is kept")
	}
}

func TestAHungRedisIsLeftAlone(t *testing.T) {
	hung, err := net.Listen("tcp", "127.0.0.1:0") // connections wait in its backlog
	if err != nil {
		t.Fatal(err)
	}
	defer hung.Close()
	r := newRig(t, "redis://"+hung.Addr().String())
	r.turns(5, "say")
	r.Keep(r.id, r.State)
	r.load(nil)
	if state := r.snapshots.breaker.State(); state == gobreaker.StateClosed {
		t.Error("every load would wait for Redis")
	}
}

func TestABadRedisURLIsNotQuoted(t *testing.T) {
	for _, url := range []string{"http://:secret@host", "redis+sentinel://:secret@host", "redis://:secret@host:port", "secret"} {
		if _, err := Redis(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}

func TestANewerRecordIsRefusedAndKept(t *testing.T) {
	for _, fields := range []string{`"facts":[{"invented":true}]`, `"facts":"of another shape"`} {
		r := newRig(t, redisURL(t))
		r.turns(1, "say")
		newer := fmt.Appendf(nil, `{"type":"step",%s,"format":%d}`, fields, session.Format+1)
		_, err := r.bus.Journal.Swap(t.Context(), bus.Journal.Of(r.id), r.State.Seq, newer)
		r.must(err)
		for _, known := range []*session.State{nil, r.State} {
			if _, err := r.Load(t.Context(), r.id, known); !errors.Is(err, ErrNewerFormat) {
				t.Errorf("loading gave %v", err)
			}
		}
		if _, err := r.Journal.Append(t.Context(), r.id, &session.Record{Prev: r.State.Seq}); !errors.Is(err, bus.ErrConflict) {
			t.Errorf("writing past it gave %v", err)
		}
		if m, err := r.bus.Journal.Last(t.Context(), bus.Journal.Of(r.id)); err != nil || !bytes.Equal(m.Data, newer) {
			t.Errorf("the record is gone: %v", err)
		}
	}
}

func TestAMissingRecordIsAnError(t *testing.T) {
	r := newRig(t, redisURL(t))
	r.turns(3, "say")
	r.must(r.bus.Journal.Delete(t.Context(), bus.Journal.Of(r.id), 3))
	if _, err := r.Load(t.Context(), r.id, nil); !errors.Is(err, errBrokenChain) {
		t.Errorf("loading gave %v", err)
	}
}

func TestAColdLoadDoesNotGrowWithTheSession(t *testing.T) {
	// A replay begins at the checkpoint before the oldest turn that is remembered. With no summaries
	// that is the first turn, and a checkpoint that holds the whole history takes its place.
	for verb, limit := range map[string]uint64{"summarize": 100, "say": 600} {
		r := newRig(t, redisURL(t))
		r.turns(50, verb)
		early := r.load(nil)
		r.turns(950, verb)
		late := r.load(nil)
		if t.Logf("%s: %d reads at turn 50, %d at turn 1,000", verb, early, late); early > limit || late > limit {
			t.Errorf("want at most %d", limit)
		}
	}
}
