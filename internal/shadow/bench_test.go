package shadow_test

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/rollout"
	"github.com/skillbus/skillbus/internal/shadow"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skill"
)

var modelDelay = flag.Duration("model-delay", 50*time.Millisecond, "how long the model takes for each answer in BenchmarkShadowing")

// BenchmarkShadowing reports how far shadowing all traffic moves the live median, at half of the
// load that the machine can take. NATS, the model and the callers share its cores. Run it with -benchtime 1x.
func BenchmarkShadowing(b *testing.B) {
	const phase, rounds = 2 * time.Second, 4
	bed := bed{testbed.New(b)}
	bed.Model.Delay = *modelDelay
	bed.Deploy("", bed.Skill("lookup", "", nil), bed.Skill("lookup", version2+"description: Worded anew.", nil))
	stage := func(stage skill.Stage) {
		_, err := rollout.Operator{Bus: bed.Bus, Catalog: bed.Catalog}.Set(bed.Ctx, rollout.Order{Skill: "lookup", Version: "2.0.0"}, rollout.Setting{Stage: stage})
		bed.Must(err)
	}
	var turns atomic.Int64
	turn := func() { bed.Say(fmt.Sprint(turns.Add(1)), testbed.Calling("x", "lookup")) }

	stage(skill.StageDisabled)
	var callers sync.WaitGroup
	began := time.Now()
	for range 512 {
		callers.Go(func() {
			for time.Since(began) < 2*phase {
				turn()
			}
		})
	}
	callers.Wait()
	rate := float64(turns.Load()) / time.Since(began).Seconds() / 2

	took := map[skill.Stage][]time.Duration{}
	for range rounds { // by turns, so that a drift in the machine's speed hits both alike
		for _, s := range []skill.Stage{skill.StageDisabled, skill.StageShadow} {
			stage(s)
			times, began := make([]time.Duration, int(rate*phase.Seconds())), time.Now()
			for i := range times {
				due := began.Add(time.Duration(float64(i) / rate * float64(time.Second)))
				time.Sleep(time.Until(due))
				callers.Go(func() {
					turn()
					times[i] = time.Since(due)
				})
			}
			callers.Wait()
			took[s] = append(took[s], times...)
		}
	}
	median := func(s skill.Stage) float64 {
		slices.Sort(took[s])
		return took[s][len(took[s])/2].Seconds() * 1000
	}
	report := bed.report("lookup", func(*shadow.Report) bool { return true })
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "turns/s")
	b.ReportMetric(median(skill.StageDisabled), "ms-without")
	b.ReportMetric(median(skill.StageShadow), "ms-with")
	b.ReportMetric(100*(median(skill.StageShadow)/median(skill.StageDisabled)-1), "%-shift")
	b.ReportMetric(100*float64(report.Calls)/float64(len(took[skill.StageShadow])), "%-copied")
	b.ReportMetric(100*float64(report.Offered)/float64(len(took[skill.StageShadow])), "%-asked")
}
