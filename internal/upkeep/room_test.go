package upkeep_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

const limit = 24 << 20

// limits start a NATS on which the journal cannot grow past the limit, each for its own reason.
var limits = map[string]func(*testing.T) string{
	"server": func(t *testing.T) string {
		return testbed.NATS(t, &server.Options{JetStreamMaxStore: limit}).ClientURL()
	},
	"cluster": func(t *testing.T) string { return testbed.Cluster(t, limit) },
	"account": func(t *testing.T) string {
		s := testbed.NATS(t, &server.Options{})
		if err := s.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{
			"": {MaxStore: limit, MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1}}); err != nil {
			t.Fatal(err)
		}
		return s.ClientURL()
	},
	"stream": func(t *testing.T) string {
		b := bustest.New(t)
		info, err := b.Journal.Info(t.Context(), "")
		if err == nil {
			info.Config.MaxBytes = limit
			_, err = b.JS.UpdateStream(t.Context(), info.Config)
		}
		if err != nil {
			t.Fatal(err)
		}
		return b.Conn.ConnectedUrl()
	},
}

// occupy makes the journal take up a share of the limit.
func occupy(bed *testbed.Bed, share float64) {
	bed.T.Helper()
	info, err := bed.Bus.Journal.Info(bed.Ctx, "")
	bed.Must(err)
	padding := make([]byte, 64<<10)
	for used := int(info.State.Bytes); used < int(share*limit); used += len(padding) {
		_, err := bed.Bus.Journal.Publish(bed.Ctx, bus.Journal.Of(wire.Session{App: "padding", ID: "s"}), nil, padding)
		bed.Must(err)
	}
}

func TestAFullDiskRefusesRequestsAndFinishesTheRest(t *testing.T) {
	t.Parallel()
	for name, start := range limits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := testbed.On(t, start(t))
			bed.Deploy("", bed.Skill("refund", "side_effects: write", nil))
			bed.Agent("")
			call(bed, "waiting", "x", "refund")
			approval := bed.Await("waiting", event.ApprovalNeeded, "a")
			// A request's metadata is stored twice when it is answered, and once when it is rejected.
			bulky := event.Request{Message: "hello", Metadata: wire.JSON(map[string]string{"pad": strings.Repeat("x", 50<<10)})}
			for range 40 {
				bed.Shows(bed.Ask("large", bulky), "results")
				bed.Until(func() error { return roomInInbox(bed) })
			}

			occupy(bed, 0.81)
			bed.Until(func() error {
				if e := bed.Say("new", "hello").Error; e == nil || e.Code != event.QuotaExceeded || !strings.Contains(e.Message, "storage is nearly full") {
					return fmt.Errorf("a request ends with %s", wire.JSON(e))
				}
				return nil
			})
			// Requests keep coming, until not even their rejections are stored. On a disk this small,
			// large ones could fill all that is left between two looks at it.
			bed.Until(func() error {
				request := bulky
				if info, err := bed.Bus.Journal.Info(bed.Ctx, ""); err != nil || info.State.Bytes > limit*87/100 {
					request.Metadata = nil
				}
				_, err := bed.Session("new").Ask(bed.Ctx, request)
				if !errors.Is(err, client.ErrFull) || !strings.Contains(err.Error(), "storage is nearly full") {
					return fmt.Errorf("a request gives the error %v", err) //nolint:errorlint // it may be nil
				}
				return nil
			})
			if _, err := bed.Session("new").Submit(bed.Ctx, bulky, client.Batch()); !errors.Is(err, client.ErrFull) {
				t.Errorf("a batch request gives %v", err)
			}

			bed.Must(bed.Session("waiting").Approve(bed.Ctx, approval.Call, nil))
			bed.Shows(bed.Await("waiting", event.Reply, "a"), "refund:x")
			for _, session := range []string{"large", "new"} {
				bed.Must(bed.Session(session).Erase(bed.Ctx))
			}
			for _, with := range [][]client.Option{nil, {client.Batch()}} {
				bed.Until(func() error {
					reply, err := bed.Session("later").Ask(bed.Ctx, event.Request{Message: "hello"}, with...)
					if err == nil && reply.Error != nil {
						return reply.Error
					}
					return err
				})
			}
			if _, err := bed.Bus.Alerts.Last(bed.Ctx, bus.AlertSubject(event.AlertStorageFull)); err != nil {
				t.Errorf("no alert: %v", err)
			}
		})
	}
}

func roomInInbox(bed *testbed.Bed) error {
	info, err := bed.Bus.Inbox.Info(bed.Ctx, "")
	if err == nil && int64(info.State.Bytes) > info.Config.MaxBytes*3/4 {
		return errors.New("the inbox is not trimmed")
	}
	return err
}

func TestRequestsCannotFillTheDiskWhileNoWorkerRuns(t *testing.T) {
	t.Parallel()
	bed := testbed.On(t, limits["server"](t))
	bed.Agent("")()
	request, stored := event.Request{Message: strings.Repeat("x", 100<<10)}, map[string]string{}
	for lane, with := range [][]client.Option{nil, {client.Batch()}} {
		for i := 0; ; i++ {
			session := fmt.Sprint("s", lane, "-", i)
			id, err := bed.Session(session).Submit(bed.Ctx, request, with...)
			if errors.Is(err, client.ErrFull) {
				break
			}
			bed.Must(err)
			stored[session] = id
		}
	}
	if len(stored) < 10 || len(stored)*len(request.Message) > limit/8 {
		t.Fatalf("%d requests were stored", len(stored))
	}
	bed.Agent("")
	for session, id := range stored {
		bed.Shows(bed.Await(session, event.Reply, id), "results")
	}
}

func TestMeasuringTheDiskCreatesNothing(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t, limits["server"](t))
	if capacity, err := b.Capacity(t.Context()); err != nil || capacity > limit || capacity < limit*99/100 {
		t.Errorf("the capacity is %d, %v, want about %d", capacity, err, limit)
	}
	if _, err := b.JS.Stream(t.Context(), "SKILLBUS_ROOM"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking for a leftover gives %v", err)
	}
}
