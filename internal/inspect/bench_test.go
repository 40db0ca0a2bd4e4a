package inspect_test

import (
	"fmt"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

func BenchmarkFirstPageOfAMillionSessions(b *testing.B) {
	bed := testbed.New(b)
	bed.Must(bed.Bus.Ensure(bed.Ctx, bed.Bus.Journal))
	record := wire.JSON(session.Record{Event: event.Event{Type: event.Reply, Request: "r", Status: event.Rejected},
		Format: session.Format, Facts: []session.Fact{{Replied: true}}})
	for i := range 1_000_000 {
		s := wire.Session{App: "shop", ID: fmt.Sprint("s", i)}
		if i < 20 {
			s.App = "dormant"
		}
		if write := bed.Bus.Journal.Start(bus.Journal.Of(s), nil, record); i%1000 == 999 {
			_, err := write.Wait(bed.Ctx)
			bed.Must(err)
		}
	}
	in := inspect.Inspector{Bus: bed.Bus, Catalog: bed.Catalog}
	for _, app := range []string{"", "shop", "dormant"} {
		b.Run("app="+app, func(b *testing.B) {
			for b.Loop() {
				if page, err := in.Sessions(b.Context(), inspect.Query{App: app}); err != nil || len(page.Sessions) != 20 {
					b.Fatalf("%d sessions, %v", len(page.Sessions), err)
				}
			}
		})
	}
}
