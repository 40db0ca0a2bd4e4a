package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

// driver names this process: the callers, and the workers of the bare loop and the peers.
const driver = "driver"

type usage struct {
	cpu          time.Duration
	memory, peak uint64 // resident bytes: now, and the most since the start
}

// usage adds up the rig's processes by name, each with its descendants. It is empty without /proc.
func (r *rig) usage() map[string]usage {
	all, _ := procfs.AllProcs()
	stats := map[int]procfs.ProcStat{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			stats[p.PID] = stat
		}
	}
	roots := map[int]string{os.Getpid(): driver}
	for _, p := range r.processes {
		roots[p.pid] = p.name
	}
	total, shared := map[string]usage{}, map[string]uint64{}
	for _, p := range all {
		root := p.PID
		for root != 0 && roots[root] == "" {
			root = stats[root].PPID
		}
		if root == 0 {
			continue
		}
		status, err := p.NewStatus()
		if err != nil {
			continue
		}
		name, stat := roots[root], stats[p.PID]
		u := total[name]
		const tick = 10 * time.Millisecond
		u.cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		// Processes of one name map the same program and buffers, so those count once.
		more := max(status.RssFile+status.RssShmem, shared[name]) - shared[name]
		shared[name] += more
		u.memory += status.RssAnon + more
		u.peak = max(u.peak, status.VmHWM)
		total[name] = u
	}
	return total
}

// watch samples the processes every second for d, and returns the CPU time and the most memory of each.
func (r *rig) watch(ctx context.Context, d time.Duration) (cpu map[string]time.Duration, memory map[string]uint64) {
	end, before := time.Now().Add(d), r.usage()
	cpu, memory = map[string]time.Duration{}, map[string]uint64{}
	for time.Now().Before(end) && sleep(ctx, min(time.Second, time.Until(end))) {
		for name, u := range r.usage() {
			cpu[name], memory[name] = u.cpu-before[name].cpu, max(memory[name], u.memory)
		}
	}
	return cpu, memory
}

var unsafeInFileName = regexp.MustCompile(`\W+`)

// profileAll profiles the next d of every process that serves profiles.
func (r *rig) profileAll(ctx context.Context, row string, d time.Duration) (wait func()) {
	var all sync.WaitGroup
	for _, p := range r.processes {
		if p.pprof == "" {
			continue
		}
		for _, kind := range []string{"profile", "allocs"} {
			all.Go(func() {
				if err := r.profile(ctx, p, kind, row, d); err != nil {
					log.Printf("no profile of %s: %v", p.name, err)
				}
			})
		}
	}
	return all.Wait
}

// profile saves one kind of profile of the next d.
func (r *rig) profile(ctx context.Context, p *process, kind, row string, d time.Duration) error {
	url := fmt.Sprintf("http://%s/debug/pprof/%s?seconds=%.0f", p.pprof, kind, min(max(d, time.Second), time.Minute).Seconds())
	data, err := fetch(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.Profiles, 0o750); err != nil {
		return err
	}
	name := unsafeInFileName.ReplaceAllString(fmt.Sprintln(r.table, row, p.name, p.pid), "-")
	return os.WriteFile(filepath.Join(r.Profiles, name[:len(name)-1]+"."+kind), data, 0o600)
}

// web keeps a connection for every caller.
var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8192}}

// fetch returns the body of a successful response.
func fetch(ctx context.Context, method, url string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s: %.300s", url, response.Status, data)
	}
	return data, err
}
