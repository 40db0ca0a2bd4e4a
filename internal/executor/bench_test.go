package executor

import (
	"fmt"
	"testing"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// BenchmarkCall includes the server and the sender, which run in this process. Up to 256 calls are under way.
func BenchmarkCall(b *testing.B) {
	r := newRig(b)
	r.serve(skill.Manifest{SideEffects: noOp, InputSchema: countSchema, OutputSchema: countSchema}, echo)
	slots := make(chan struct{}, 256)
	_, err := r.bus.OnHandoff(func(h bus.Handoff) {
		h.Answer(true)
		<-slots
	})
	r.must(err)
	b.ReportAllocs()
	for b.Loop() {
		slots <- struct{}{}
		_, err := r.bus.StartCall(r.call(`{"n":1}`, func(c *wire.Call) { c.Sender = r.bus.ID }))
		r.must(err)
	}
}

func BenchmarkStart(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint(n, " skills"), func(b *testing.B) {
			dir := b.TempDir()
			for i := range n {
				name := fmt.Sprint("skill", i)
				writeSkill(b, dir, name, yaml(name, "1.0.0", "one"))
			}
			for b.Loop() {
				r := newRig(b)
				r.start(Options{Sources: Sources{Paths: []string{dir}, Builtins: sayers("one")}})
				r.ask(r.call(`{}`, func(c *wire.Call) { c.Skill = "skill499" }), "")
			}
		})
	}
}
