package keeper_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/keeper"
	"github.com/skillbus/skillbus/internal/session/sessiontest"
	"github.com/skillbus/skillbus/internal/wire"
)

// world has a player's session, and an inbox that no worker has read.
type world struct {
	player *sessiontest.Player
	inbox  []session.Message
}

func (w world) Env() session.Env                               { return w.player.Env }
func (w world) Born(session.Lane) wire.Instant                 { return 0 }
func (w world) Carry(context.Context, []session.Command) error { return nil }

func (w world) Load(context.Context, *session.State) (*session.State, error) {
	return w.player.State, nil
}

func (w world) Append(_ context.Context, before *session.State, step session.Step) (bool, error) {
	step.State.Seq, w.player.State = before.Seq+1, step.State
	return true, nil
}

func (w world) Next(_ context.Context, lane session.Lane, after, _ uint64) (*session.Message, error) {
	for _, m := range w.inbox {
		if m.Lane == lane && m.Seq > after {
			return &m, nil
		}
	}
	return nil, nil
}

type alarm session.Alarm

func (alarm) Key() string                          { return "alarm" }
func (a alarm) Input() session.Input               { return session.Alarm(a) }
func (alarm) Follows(context.Context, uint64) bool { return false }
func (alarm) Settle(error)                         {}

func TestAnAlarmYieldsToAnAnswerStoredInTime(t *testing.T) {
	for late, want := range map[time.Duration]bool{-time.Second: true, time.Second: false} {
		p := sessiontest.NewPlayer()
		p.Play("chat Refund me.\ncall refund")
		c := p.State.Calls[0]
		p.Clock = c.Until.Add(time.Hour)
		w := world{player: p}
		for i, body := range []string{"unusable", fmt.Sprintf(`{"action":"approve","call":%q}`, c.ID)} {
			w.inbox = append(w.inbox, session.Message{Cursor: session.Cursor{Seq: uint64(100 + i), At: c.Until.Add(late)}, Control: true, Body: []byte(body)})
		}
		if err := keeper.New(w, nil).Take(t.Context(), alarm{Call: c.ID, At: c.Until}); err != nil {
			t.Fatal(err)
		}
		if now := p.State.Call(c.ID); (now != nil && now.Phase == session.Sent) != want || now != nil && now.Phase == session.Approving {
			t.Errorf("with an answer %s late, the call is %+v", late, now)
		}
	}
}
