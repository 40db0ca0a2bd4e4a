package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/stats"
)

const (
	judgeEvery = 250 * time.Millisecond
	// Controller is who the history names for an automatic change.
	Controller = "skillbus"
)

// Control judges the canaries until ctx ends, whenever this agent worker leads. It keeps nothing
// that it cannot read again, so a restart or a new leader goes on where the last one stopped.
func (op Operator) Control(ctx context.Context) {
	followers := map[string]*stats.Follower{}
	tick := time.NewTicker(judgeEvery)
	defer tick.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		view := op.Catalog.View()
		if !view.Leads(op.Bus.ID) || !op.Bus.Conn.IsConnected() {
			clear(followers)
			continue
		}
		maps.DeleteFunc(followers, func(name string, _ *stats.Follower) bool {
			return view.Skill(name) == nil || len(view.Skill(name).Canaries) == 0
		})
		var err error
		for _, s := range view.Skills {
			if len(s.Canaries) == 0 {
				continue
			}
			if followers[s.Name] == nil {
				followers[s.Name] = stats.Follow(op.Bus, s.Name)
			}
			err = errors.Join(err, op.control(ctx, s, followers[s.Name]))
		}
		if err != nil && !failing && ctx.Err() == nil {
			op.Bus.Log.Warn("cannot judge the canaries; trying again", "error", err)
		}
		failing = err != nil
	}
}

func (op Operator) control(ctx context.Context, s *catalog.Skill, follower *stats.Follower) error {
	rows, err := follower.Rows(ctx)
	if err != nil {
		return err
	}
	for _, v := range s.Canaries {
		t := trial{canary: v.Version, Override: s.Rollout.Versions[v.Version], rows: rows}
		if s.Stable != nil {
			t.stable = s.Stable.Version
		}
		if verdict, reason := t.judge(time.Now()); verdict != wait {
			return op.carryOut(ctx, s, verdict, Order{Skill: s.Name, Version: v.Version, By: Controller, Reason: reason})
		}
	}
	return nil
}

var errOvertaken = errors.New("the rollout has changed since it was judged")

func (op Operator) carryOut(ctx context.Context, judged *catalog.Skill, verdict verdict, o Order) error {
	change, err := op.amend(ctx, o, nil, func(e *edit) error {
		switch {
		case e.skill.Rollout.Revision != judged.Rollout.Revision: // by an operator, or by another who thinks that it leads
			return errOvertaken
		case verdict == stepUp:
			return e.stepUp()
		}
		return e.rollBack()
	})
	if errors.Is(err, errOvertaken) {
		return nil
	}
	if err != nil {
		return err
	}
	ref := catalog.Ref(o.Skill, o.Version)
	if verdict == stepUp {
		op.Bus.Log.Info("a canary goes on to "+change.Action, "skill", ref, "reason", o.Reason)
		return nil
	}
	alert := event.Alert{Kind: event.AlertRollback, Skill: o.Skill, Version: o.Version, Message: ref + " was rolled back: " + o.Reason}
	op.Bus.Log.Warn(alert.Message, "alert", alert.Kind)
	// The alert is owed even by a worker that is stopping: no other will send it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), bus.PresenceLife)
	defer cancel()
	return op.Bus.Alert(ctx, fmt.Sprint(ref, " ", change.Revision), alert)
}
