package bus

import (
	"encoding/binary"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// An offer goes straight from one worker to another, which takes or refuses it. It is stored
// nowhere, so its maker must have another way. Offers made at the same moment share one message,
// a run of fields that each start with their length, and one answer, with a verdict for each.
const (
	maxBundleBytes = 64 << 10

	taken, refused = '+', '-'
)

// bundles are the offers that have not left yet, by subject.
type bundles struct {
	mu   sync.Mutex
	open map[string]*bundle
}

type bundle struct {
	data    []byte
	answers []func(taken bool)
}

// offer calls answer exactly once, and takes silence for a refusal. answer must not block.
func (b *Bus) offer(subject string, answer func(taken bool), fields ...[]byte) {
	size := 0
	for _, field := range fields {
		size += binary.MaxVarintLen32 + len(field)
	}
	room := min(maxBundleBytes, b.MaxBody())
	b.bundles.mu.Lock()
	defer b.bundles.mu.Unlock()
	open := b.bundles.open[subject]
	if open == nil || len(open.data)+size > room {
		open = &bundle{data: make([]byte, 0, size)}
		b.bundles.open[subject] = open
		go b.sendBundle(subject, open)
	}
	for _, field := range fields {
		open.data = append(binary.AppendUvarint(open.data, uint64(len(field))), field...)
	}
	open.answers = append(open.answers, answer)
}

func (b *Bus) sendBundle(subject string, sent *bundle) {
	runtime.Gosched() // no delay, but the goroutines that are ready may add theirs
	b.bundles.mu.Lock()
	if b.bundles.open[subject] == sent {
		delete(b.bundles.open, subject)
	}
	b.bundles.mu.Unlock()
	b.requester.send(nats.Msg{Subject: subject, Data: sent.data}, func(verdicts *nats.Msg, err error) {
		for i, answer := range sent.answers {
			answer(err == nil && i < len(verdicts.Data) && verdicts.Data[i] == taken)
		}
	})
}

// onOffer passes each offer of that many fields to handle, which must not block, and must see to
// it that answer is called once. The fields share the memory of their whole message.
func (b *Bus) onOffer(subject string, width int, handle func(m *nats.Msg, fields [][]byte, answer func(taken bool))) (*nats.Subscription, error) {
	return b.Conn.Subscribe(subject, func(m *nats.Msg) {
		fields := splitFields(m.Data)
		verdicts := make([]byte, len(fields)/width)
		var answered atomic.Int64
		for i := range verdicts {
			handle(m, fields[i*width:][:width], func(took bool) {
				if verdicts[i] = refused; took {
					verdicts[i] = taken
				}
				if answered.Add(1) == int64(len(verdicts)) {
					_ = m.Respond(verdicts) // no answer counts as a no
				}
			})
		}
	})
}

// splitFields returns nil for a message that is no run of fields.
func splitFields(data []byte) (fields [][]byte) {
	for len(data) > 0 {
		length, n := binary.Uvarint(data)
		if n <= 0 || length > uint64(len(data)-n) {
			return nil
		}
		fields, data = append(fields, slices.Clip(data[n:][:length])), data[n:][length:]
	}
	return fields
}
