//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/testbed"
)

const (
	takeover = 10 * time.Second
	// atOnce is less than the five seconds after which NATS would hand a message on by itself.
	atOnce = 4 * time.Second
)

// pair is a loaded deployment with two workers of each kind. The first of each is the one to harm,
// and reaches NATS through a proxy.
type pair struct {
	*load
	agent, skillWorker *process
	toNATS             *testbed.Proxy
}

func newPair(t *testing.T) *pair {
	t.Helper()
	t.Parallel()
	r := newRig(t, 1, 50*time.Millisecond)
	r.nats[0].start()
	p := &pair{toNATS: testbed.NewProxy(t, strings.TrimPrefix(r.natsURL, "nats://"))}
	p.agent, p.skillWorker = r.agent(p.toNATS.Addr), r.skillWorker(p.toNATS.Addr)
	r.agent(r.natsURL)
	r.skillWorker(r.natsURL)
	r.await(2)
	p.load = r.startLoad()
	return p
}

func TestClusterLosesItsLeaders(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, 50*time.Millisecond)
	r.nats[0].start() // alone it has no JetStream to offer
	for range 2 {
		r.agent(r.natsURL)
		r.skillWorker(r.natsURL)
	}
	time.Sleep(time.Second)
	r.nats[1].start()
	time.Sleep(time.Second) // two elect a leader, but cannot hold three replicas
	r.nats[2].start()
	r.await(2)
	l := r.startLoad()
	for _, group := range []string{r.bus.Journal.Name(), r.bus.Calls.Name(), "the cluster"} {
		leader := r.leaderOf(group)
		l.survives("kill -9 of the leader of "+group, recovery, leader.kill)
		leader.start()
		r.until(recovery, r.replicated)
	}
	l.finish(true)
}

// leaderOf returns the server that leads a stream or, for any other name, the cluster itself.
func (r *rig) leaderOf(group string) (leader *process) {
	r.t.Helper()
	r.until(recovery, func() error {
		name, err := r.leaderName(group)
		if err != nil {
			return err
		}
		i, err := strconv.Atoi(strings.TrimPrefix(name, "n"))
		leader = r.nats[i]
		return err
	})
	return leader
}

func (r *rig) leaderName(group string) (string, error) {
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	if strings.HasPrefix(group, "SKILLBUS_") {
		stream, err := r.bus.JS.Stream(ctx, group)
		if err != nil {
			return "", err
		}
		return stream.CachedInfo().Cluster.Leader, nil
	}
	m, err := r.bus.Conn.RequestWithContext(ctx, metaLeaderSubject, nil)
	if err != nil {
		return "", err
	}
	return string(m.Data), nil
}

// replicated says which stream still lacks a current copy on some server.
func (r *rig) replicated() error {
	for _, s := range r.bus.All() {
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		info, err := s.Info(ctx, "")
		cancel()
		if err != nil {
			return err
		}
		if peers := info.Cluster.Replicas; len(peers) != 2 || !peers[0].Current || !peers[1].Current {
			return fmt.Errorf("%s is not on three servers", s.Name())
		}
	}
	return nil
}

func TestKilledWorkersAreTakenOver(t *testing.T) {
	p := newPair(t)
	p.survives("kill -9 of an agent worker", takeover, p.agent.kill)
	p.survives("kill -9 of a skill worker", takeover, p.skillWorker.kill)
	p.finish(true)
}

func TestTerminatedWorkersHandOverAtOnce(t *testing.T) {
	p := newPair(t)
	p.survives("SIGTERM to an agent worker", atOnce, p.agent.terminate)
	p.survives("SIGTERM to a skill worker", atOnce, p.skillWorker.terminate)
	p.finish(false)
}

func TestPausedWorkersChangeNothingWhenTheyWake(t *testing.T) {
	p := newPair(t)
	p.survives("both kinds of worker paused", recovery, func() {
		p.agent.signal(syscall.SIGSTOP)
		p.skillWorker.signal(syscall.SIGSTOP)
	})
	p.agent.signal(syscall.SIGCONT)
	p.skillWorker.signal(syscall.SIGCONT)
	p.await(2)
	p.flows()
	p.finish(true)
}

func TestNATSIsKilledAndRestarted(t *testing.T) {
	p := newPair(t)
	for _, away := range []time.Duration{0, bus.PresenceLife + time.Second} {
		p.survives(fmt.Sprint("NATS away for ", away), recovery, func() {
			p.nats[0].kill()
			time.Sleep(away)
			p.nats[0].start()
		})
	}
	p.finish(true)
}

func TestConnectionsAreCutOrGoSilent(t *testing.T) {
	p := newPair(t)
	p.survives("connections cut", takeover, p.toNATS.Cut)
	p.survives("connections silent", recovery, func() { p.toNATS.BlackHole(true) })
	p.toNATS.BlackHole(false)
	p.await(2)
	p.flows()
	p.finish(true)
}

func TestRedisIsFlushedHungAndAbsent(t *testing.T) {
	p := newPair(t)
	p.until(recovery, func() error {
		if len(p.redis.Keys()) < sessions {
			return errors.New("not every session has a snapshot")
		}
		return nil
	})
	// A new worker has no cache, so it turns to Redis for every session.
	harm := func(f func()) func() {
		return func() {
			p.agent.terminate()
			f()
			p.agent.start()
			p.await(2)
		}
	}
	p.survives("Redis flushed", takeover, harm(p.redis.FlushAll))
	p.survives("Redis hung", takeover, harm(func() { p.toRedis.BlackHole(true) }))
	p.survives("Redis absent", takeover, harm(p.toRedis.Close))
	p.finish(false)
}
