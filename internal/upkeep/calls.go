package upkeep

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	// sweepLimit bounds the calls looked at for one version in one round.
	sweepLimit = 1000
	// fewConsumers is how many the stream may have and be trimmed as a whole. That is quick for any
	// number of calls, but the server then rewrites the state of every consumer.
	fewConsumers = 8
	// handBackGrace lets a stopping worker finish or give back its calls before they are moved.
	handBackGrace = 1500 * time.Millisecond
)

// callKeeper tends the calls stream. Only versions with stored calls cost it anything.
type callKeeper struct {
	bus *bus.Bus
	// vacant holds, by subject, since when a version with calls has had no worker.
	vacant map[string]time.Time
	// trimmed is how far the last round could trim the whole stream.
	trimmed uint64
}

// queue is one version's part of the stream.
type queue struct {
	subject, skill, version string
	// No call up to done is still needed, and every call up to delivered has been with a worker.
	done, delivered uint64
	// stale is set if any call up to done is still stored, and open if any beyond it is.
	stale, open bool
}

func (k *callKeeper) tend(ctx context.Context, view *catalog.View) error {
	info, err := k.bus.Calls.Info(ctx, ">")
	if err != nil {
		return err
	}
	maps.DeleteFunc(k.vacant, func(subject string, _ time.Time) bool { return info.State.Subjects[subject] == 0 })
	var queues []queue
	done := info.State.LastSeq
	for subject, stored := range info.State.Subjects {
		q, err := k.look(ctx, subject, stored, info.State.LastSeq)
		if err != nil {
			return err
		}
		queues, done = append(queues, q), min(done, q.done)
	}
	together := info.State.Consumers <= fewConsumers
	if together && len(queues) > 0 && done >= info.State.FirstSeq {
		err = k.bus.Calls.Purge(ctx, "", done)
	}
	for _, q := range queues {
		if q.stale && (!together || done == k.trimmed) { // the latter when one version holds the stream up
			err = errors.Join(err, k.bus.Calls.Purge(ctx, q.subject, q.done))
		}
		if q.open && q.skill != wire.ModelPrompt {
			err = errors.Join(err, k.sweep(ctx, view, q))
		}
	}
	k.trimmed = done
	return err
}

// look goes by the stored messages and not by the consumer's count of them, which lags.
func (k *callKeeper) look(ctx context.Context, subject string, stored, last uint64) (queue, error) {
	q := queue{subject: subject, done: last}
	q.skill, q.version = bus.SplitCall(subject)
	var floor uint64
	switch consumer, err := k.bus.Calls.Consumer(ctx, bus.CallConsumer(q.skill, q.version)); {
	case err == nil:
		floor, q.delivered = consumer.AckFloor.Stream, consumer.Delivered.Stream
		q.stale = stored > consumer.NumPending+uint64(consumer.NumAckPending)
	case !errors.Is(err, jetstream.ErrConsumerNotFound):
		return q, err
	}
	first, err := k.bus.Calls.Next(ctx, subject, floor)
	if err == nil {
		q.done, q.open = min(first.Sequence-1, last), true
	} else if !errors.Is(err, bus.ErrNotFound) {
		return q, err
	}
	return q, nil
}

// sweep looks at a version's oldest waiting calls: those not yet delivered while it has workers, and all once it has none.
func (k *callKeeper) sweep(ctx context.Context, view *catalog.View, q queue) error {
	version, from := view.Version(q.skill, q.version), max(q.done, q.delivered)
	var vacancy time.Duration
	if version != nil && len(version.Workers) > 0 {
		delete(k.vacant, q.subject)
	} else if since, ok := k.vacant[q.subject]; !ok {
		k.vacant[q.subject] = time.Now()
	} else if vacancy = time.Since(since); vacancy > handBackGrace {
		from = q.done
	}
	seen := 0
	for m, err := range k.bus.Calls.Walk(ctx, q.subject, from) {
		if seen++; err != nil || seen > sweepLimit {
			return err
		}
		var call wire.Call
		if wire.Unmarshal(m.Data, &call) == nil {
			report, waiting, err := k.verdict(ctx, view, &call, vacancy)
			if err != nil || waiting {
				return err // those behind it are younger still
			}
			if report == nil {
				continue
			}
			if err := k.bus.StoreReport(ctx, call.Session, *report); err != nil {
				return err
			}
		}
		if err := k.bus.Calls.Delete(ctx, q.subject, m.Sequence); err != nil {
			return err
		}
	}
	return nil
}

// verdict returns the report that takes a call off its queue. With none, the call is either
// still waiting its turn or in a worker's hands.
func (k *callKeeper) verdict(ctx context.Context, view *catalog.View, call *wire.Call, vacancy time.Duration) (_ *wire.Report, waiting bool, _ error) {
	if now := view.Skill(call.Skill).Route(call.Session); vacancy > 0 && now != nil && len(now.Workers) > 0 {
		report, err := k.move(ctx, view, call)
		return report, false, err
	}
	if !call.Expired(wire.Now()) {
		return nil, true, nil
	}
	if call.Claim == "" {
		return new(call.Report(wire.NotStarted(call))), false, nil
	}
	claim, err := k.bus.Forestall(ctx, call, wire.NotStarted(call))
	if err == nil && claim.Outcome == nil && !view.Alive(claim.Owner) && vacancy > patience(view, call) {
		claim.Outcome = new(wire.Failure(skill.OutcomeUnknown,
			"the call's worker was lost and no other came; it may or may not have taken effect"))
		if claim, err = k.bus.WriteClaim(ctx, call.Session, call.Claim, claim); errors.Is(err, bus.ErrConflict) {
			return nil, false, nil
		}
	}
	if err != nil || claim.Outcome == nil {
		return nil, false, err
	}
	return new(call.Report(*claim.Outcome)), false, nil
}

// move returns the report that sends a call to another version, unless it has ended or still runs:
// a worker that no longer serves a version may be finishing one of its calls.
func (k *callKeeper) move(ctx context.Context, view *catalog.View, call *wire.Call) (*wire.Report, error) {
	if call.Claim != "" {
		switch claim, err := k.bus.ReadClaim(ctx, call.Session, call.Claim); {
		case claim.Outcome != nil:
			return new(call.Report(*claim.Outcome)), err
		case err != nil, !claim.Idle && view.Alive(claim.Owner):
			return nil, err
		}
	}
	return &wire.Report{Call: call.ID, Dispatch: call.Dispatch, Stranded: true}, nil
}

// patience is how long a call that had started waits for another worker to take it over.
func patience(view *catalog.View, call *wire.Call) time.Duration {
	if v := view.Version(call.Skill, call.Version); v != nil {
		return max(v.QueueTimeout.Duration(), bus.PresenceLife)
	}
	return bus.PresenceLife
}
