package main

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"
)

const costsTable = "What NATS does for one standard turn, sync"

// costs counts writes, syncs and messages at the server. More callers let turns share a sync.
func (b *bench) costs(ctx context.Context) {
	_, err := exec.LookPath("strace")
	l := layout{sync: true, traced: err == nil}
	for _, callers := range []int{1, manyCallers} {
		b.onSkillbus(ctx, costsTable, count(callers, "caller"), l, func(ctx context.Context, s *skillbus) error {
			if !l.traced {
				s.report.note(s.table, "Syncs were not counted: strace is not on PATH.")
			}
			before, err := s.counters(ctx, l.traced)
			if err != nil {
				return err
			}
			var turns atomic.Int64
			s.drive(ctx, s.name, load{callers: callers, duration: b.Duration / 4, work: func(ctx context.Context, t *turn) error {
				turns.Add(1)
				return s.standard(ctx, t)
			}}, nil)
			sleep(ctx, 200*time.Millisecond) // for the last acknowledgements
			after, err := s.counters(ctx, l.traced)
			if err != nil {
				return err
			}
			var grown []figure
			for i, f := range after {
				if f.Value = (f.Value - before[i].Value) / float64(turns.Load()); f.Value > 0 {
					grown = append(grown, f)
				}
			}
			s.report.add(s.table, s.name, grown...)
			return nil
		})
	}
}

func (r *rig) traceFile() string { return filepath.Join(r.dir, "strace.log") }

// straceArgs logs the calls of a program that wait for the disk. NATS has no count of them.
func (r *rig) straceArgs() []string {
	return []string{"--daemonize", "--follow-forks", "--seccomp-bpf", "--trace=fsync,fdatasync,openat", "--signal=none", "--output", r.traceFile()}
}

// counters returns the server's totals so far, always in the same order.
func (s *skillbus) counters(ctx context.Context, traced bool) (totals []figure, err error) {
	for _, stream := range s.bus.All() {
		info, err := stream.Info(ctx, "")
		if err != nil {
			return nil, err
		}
		totals = append(totals, figure{"Writes", stream.Name(), float64(info.State.LastSeq)})
	}
	if traced {
		calls, err := os.ReadFile(s.traceFile())
		if err != nil {
			return nil, err
		}
		// A file opened with O_SYNC is written once and closed.
		syncs := bytes.Count(calls, []byte("sync(")) + bytes.Count(calls, []byte("O_SYNC"))
		totals = append(totals, figure{Column: "Syncs", Value: float64(syncs)})
	}
	var varz struct {
		In      float64 `json:"in_msgs"`
		Out     float64 `json:"out_msgs"`
		InBytes float64 `json:"in_bytes"`
	}
	body, err := fetch(ctx, http.MethodGet, s.servers[0].monitor+"/varz", nil)
	if err == nil {
		err = json.Unmarshal(body, &varz)
	}
	return append(totals, figure{"Messages", "in", varz.In}, figure{"Messages", "out", varz.Out}, figure{Column: "Bytes in", Value: varz.InBytes}), err
}
