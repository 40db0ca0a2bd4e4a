package upkeep_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const secret = "my-secret-text"

// whereIs names every stream, buckets included, that holds the text, and Redis if that does.
func whereIs(bed *testbed.Bed, text string) (places []string) {
	bed.T.Helper()
	names := bed.Bus.JS.StreamNames(bed.Ctx)
	for name := range names.Name() {
		stream, err := bed.Bus.JS.Stream(bed.Ctx, name)
		bed.Must(err)
		for seq := max(stream.CachedInfo().State.FirstSeq, 1); seq <= stream.CachedInfo().State.LastSeq; seq++ {
			if m, err := stream.GetMsg(bed.Ctx, seq); err == nil && bytes.Contains(m.Data, []byte(text)) {
				places = append(places, strings.TrimPrefix(name, "SKILLBUS_"))
				break
			} else if !errors.Is(err, bus.ErrNotFound) {
				bed.Must(err)
			}
		}
	}
	bed.Must(names.Err())
	redis, err := store.Redis(bed.RedisURL)
	bed.Must(err)
	defer redis.Close()
	keys, err := redis.Keys(bed.Ctx, "*"+bed.App+"*").Result()
	bed.Must(err)
	if slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(redis.Get(bed.Ctx, key).Val(), text) }) {
		places = append(places, "Redis")
	}
	slices.Sort(places)
	return places
}

func awaitPlaces(bed *testbed.Bed, text string, want ...string) {
	bed.T.Helper()
	bed.Until(func() error {
		if places := whereIs(bed, text); !slices.Equal(places, want) {
			return fmt.Errorf("%s is in %v, want %v", text, places, want)
		}
		return nil
	})
}

func TestErasureLeavesTheTextNowhere(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t)
	shared := newGate(bed, "shared", "")
	cached := bed.Skill("cached", "cache_seconds: 600", nil)
	once := bed.Skill("once", "side_effects: write\napproval: none\nonce_per: [text]\ninput_schema: {type: object, properties: {text: {type: string}}, required: [text]}", nil)
	large := bed.Skill("large", "", func(_ context.Context, _ *skill.Call, in testbed.Text) (any, error) {
		return strings.Repeat(in.Text, 100_000), nil
	})
	task := bed.Skill("task", "async: true", func(ctx context.Context, c *skill.Call, in testbed.Text) (any, error) {
		if err := c.Checkpoint(in.Text); err != nil {
			return nil, err
		}
		<-ctx.Done()
		return in.Text, nil
	})
	bed.Deploy("", shared.Skill, cached, once, large, task, bed.Skill("refund", "side_effects: write", nil))

	// Another session holds up the trimming of the inbox, the batch stream and the shared skill's calls.
	call(bed, "other", "slow", "shared")
	<-shared.entered
	bed.Submit("chat", event.Request{Message: `script {"delay_ms":60000}`})
	bed.Submit("batch", event.Request{Message: `script {"delay_ms":60000}`}, client.Batch())

	bed.Shows(bed.Say("s", testbed.Calling(secret, "shared", "cached", "once", "large", "task")), "once:"+secret)
	bed.Shows(bed.Ask("s", event.Request{Message: testbed.Calling(secret, "cached")}, client.Batch()), "cached:"+secret)
	call(bed, "s", secret, "refund")
	bed.Await("s", event.ApprovalNeeded, "a")
	awaitPlaces(bed, secret, "BATCH", "CALLS", "CLAIMS", "INBOX", "JOURNAL", "OBJECTS", "ONCE", "Redis", "TIMERS")

	bed.Must(bed.Session("s").Erase(bed.Ctx))
	bed.Until(func() error { return gone(bed, "s") })
	if places := whereIs(bed, secret); places != nil {
		t.Errorf("the text is still in %v", places)
	}
	bed.Shows(bed.Say("again", testbed.Calling(secret, "cached", "once")), "already_done")
	if cached.Runs.Load() != 2 || once.Runs.Load() != 1 {
		t.Errorf("the cached skill ran %d times, want 2, and the once_per skill %d, want 1", cached.Runs.Load(), once.Runs.Load())
	}
	close(shared.open)
	bed.Shows(bed.Await("other", event.Reply, "a"), "shared:slow")
}

func TestErasureSparesTheCallsOfASessionUsedAgain(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t)
	busy := newGate(bed, "busy", "concurrency: 2")
	bed.Deploy("", busy.Skill)
	call(bed, "first", "slow", "busy")
	<-busy.entered
	bed.Say("s", testbed.Calling(secret, "busy"))
	call(bed, "second", "slow", "busy")
	<-busy.entered
	bed.Must(bed.Session("s").Erase(bed.Ctx))
	awaitPlaces(bed, secret, "CALLS")
	call(bed, "s", "anew", "busy")
	awaitPlaces(bed, secret)
	close(busy.open)
	bed.Shows(bed.Await("s", event.Reply, "a"), "busy:anew")
}

func gone(bed *testbed.Bed, session string) error {
	_, err := bed.Bus.Journal.Last(bed.Ctx, bus.Journal.Of(wire.Session{App: bed.App, ID: session}))
	if errors.Is(err, bus.ErrNotFound) {
		return nil
	}
	return errors.Join(err, fmt.Errorf("session %s is still in the journal", session))
}

func TestRetentionErasesIdleSessionsAndLooksAtEachOnce(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t)
	const keep = 1500 * time.Millisecond
	config := fmt.Sprintf("apps: {$APP: {retention_days: %.9f}, lasting: {}}", keep.Hours()/24)
	stop := bed.Deploy(config, bed.Skill("refund", "side_effects: write", nil))
	var asked sync.Map
	_, err := bed.Bus.Conn.Subscribe(bus.Control.Of(wire.Session{App: bed.App, ID: "waiting"}), func(m *nats.Msg) {
		if _, again := asked.Swap(string(m.Data), nil); again {
			t.Errorf("a record was looked at twice: %s", m.Data)
		}
	})
	bed.Must(err)

	_, err = bed.Client.Session("lasting", "s").Ask(bed.Ctx, event.Request{Message: "kept-text"})
	bed.Must(err)
	call(bed, "waiting", "waiting-text", "refund")
	approval := bed.Await("waiting", event.ApprovalNeeded, "a")
	began := time.Now()
	bed.Say("active", "active-text")
	used, longestPause := began, time.Duration(0)
	bed.Say("idle", "idle-text")
	bed.Until(func() error {
		now := time.Now()
		bed.Say("active", "still here")
		used, longestPause = now, max(longestPause, time.Since(used))
		if places := whereIs(bed, "idle-text"); places != nil {
			return fmt.Errorf("the idle session is in %v", places)
		}
		return nil
	})
	if age := time.Since(began); age < keep {
		t.Errorf("a session was erased after %s", age)
	}
	// A starved machine may itself leave the session idle for too long.
	if !slices.Contains(whereIs(bed, "active-text"), "JOURNAL") && max(longestPause, time.Since(used)) < keep {
		t.Error("a session in use was erased")
	}
	for _, text := range []string{"kept-text", "waiting-text"} {
		if !slices.Contains(whereIs(bed, text), "JOURNAL") {
			t.Errorf("%s was erased", text)
		}
	}

	bed.Until(func() error { // the round that erased it is over
		bucket, err := bed.Bus.CatalogBucket(bed.Ctx)
		if err == nil {
			_, err = bucket.Get(bed.Ctx, "retention."+bed.App)
		}
		return err
	})
	stop()
	bed.Agent(config)
	awaitPlaces(bed, "active-text")
	bed.Must(bed.Session("waiting").Approve(bed.Ctx, approval.Call, nil))
	awaitPlaces(bed, "waiting-text")
}
