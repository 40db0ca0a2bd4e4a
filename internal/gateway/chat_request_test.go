package gateway

import (
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/config"
)

func TestManyMessagesAreJoinedOnce(t *testing.T) {
	const many = 1000
	var q chatRequest
	pair := `{"role":"system","content":"s"},{"role":"assistant","content":"a"},`
	if err := decode([]byte(`{"messages":[`+strings.Repeat(pair, many)+`{"role":"user","content":"Hi"}]}`), &q); err != nil {
		t.Fatal(err)
	}
	cost := testing.Benchmark(func(b *testing.B) {
		for b.Loop() {
			_, history, _ := q.conversation(&config.Agent{ContextTokens: 10_000})
			equal(t, "the replies", strings.Count(history[1].Reply, "a"), many)
		}
	})
	if perMessage := cost.AllocedBytesPerOp() / (2 * many); perMessage > 500 { // joining at each message takes 1,500
		t.Errorf("each message allocates %d bytes", perMessage)
	}
}
