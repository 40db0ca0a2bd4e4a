package bus_test

import (
	"testing"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
)

func TestScanCrossesBothLimitsOfAPullAndLeavesNoConsumer(t *testing.T) {
	b, ctx := bustest.New(t), t.Context()
	const total = 1200
	for i := range total {
		size := 1
		if i%512 < 10 {
			size = 1e6
		}
		if _, err := b.Inbox.Publish(ctx, "skillbus.chat.shop.s", nil, make([]byte, size)); err != nil {
			t.Fatal(err)
		}
	}
	for _, r := range []bus.Range{{}, {Subject: "skillbus.chat.shop.*", After: 10}, {After: total - 1024, NoData: true}, {After: total}} {
		seq := r.After
		for m, err := range b.Inbox.Scan(ctx, r) {
			if seq++; err != nil || m.Sequence != seq || r.NoData != (len(m.Data) == 0) {
				t.Fatalf("%+v at %d: %v", r, seq, err)
			}
		}
		if seq != total {
			t.Errorf("%+v ended at %d", r, seq)
		}
	}
	if info, err := b.Inbox.Info(ctx, ""); err != nil || info.State.Consumers != 0 {
		t.Errorf("got %+v, %v", info, err)
	}
}
