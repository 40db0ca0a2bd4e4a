package executor

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func try(t *testing.T, m skill.Manifest, f code, arguments string) wire.Outcome {
	t.Helper()
	skills, err := Load(t.Context(), newBackend(m, f).Sources)
	if err != nil {
		t.Fatal(err)
	}
	defer skills[0].Close()
	return skills[0].Try(t.Context(), skill.Call{Arguments: json.RawMessage(arguments)})
}

func TestWhatIsRetriedAndHowItEnds(t *testing.T) {
	const unavailable, timeout, failed, unknown = skill.ServiceUnavailable, skill.Timeout, skill.ExecutionFailed, skill.OutcomeUnknown
	read, write, keyed := skill.Manifest{SideEffects: noOp}, skill.Manifest{}, skill.Manifest{Idempotent: true}
	for name, c := range map[string]struct {
		manifest skill.Manifest
		failures []skill.Code
		want     skill.Code
		attempts int
	}{
		"a read recovers":                    {read, []skill.Code{timeout, failed}, "", 3},
		"a read runs out":                    {read, []skill.Code{failed, unavailable, timeout}, timeout, 3},
		"a skill's own code is final":        {read, []skill.Code{"sold_out"}, "sold_out", 1},
		"a write that was turned away":       {write, []skill.Code{unavailable, unavailable}, "", 3},
		"a write that is always turned away": {write, []skill.Code{unavailable, unavailable, unavailable}, unavailable, 3},
		"a write that timed out":             {write, []skill.Code{timeout}, unknown, 1},
		"a write that failed midway":         {write, []skill.Code{unavailable, failed}, unknown, 2},
		"a keyed write recovers":             {keyed, []skill.Code{timeout, failed}, "", 3},
		"a keyed write may have happened":    {keyed, []skill.Code{timeout, unavailable, unavailable}, unknown, 3},
		"a keyed write is then locked out":   {keyed, []skill.Code{timeout, skill.Forbidden}, unknown, 2},
		"a refused retry proves nothing":     {keyed, []skill.Code{timeout, "declined"}, unknown, 2},
		"an unknown outcome is final":        {keyed, []skill.Code{unknown}, unknown, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := try(t, c.manifest, failing(c.failures...), `{}`)
				equal(t, "the code", o.Code, c.want)
				equal(t, "the number of attempts", o.Attempts, c.attempts)
			})
		})
	}
}

func TestTheKillComesALittleAfterTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, began := skill.Manifest{SideEffects: noOp, Timeout: 10, Retry: skill.RetryPolicy{MaxAttempts: 1}}, time.Now()
		equal(t, "the code of a call that hangs", try(t, m, newGate().pass, `{}`).Code, skill.Timeout)
		equal(t, "its time", time.Since(began), 11*time.Second)
		punctual := func(ctx context.Context, c *skill.Call) skill.Result {
			time.Sleep(time.Until(c.Context.Deadline))
			return echo(ctx, c)
		}
		equal(t, "the code of a call that heeds its deadline", try(t, m, punctual, `{}`).Code, "")
	})
}

func returning(r skill.Result) code {
	return func(context.Context, *skill.Call) skill.Result { return r }
}

func TestOutputIsCheckedAndBounded(t *testing.T) {
	o := try(t, skill.Manifest{OutputSchema: countSchema}, echo, `{"n":"x"}`)
	if o.Code != skill.OutputInvalid || o.Attempts != 1 || !strings.Contains(o.Suggestion, "did run") {
		t.Errorf("a write with bad output ended as %+v", o)
	}
	long := strings.Repeat("x", 1<<20)
	equal(t, "the summary's length", len(try(t, skill.Manifest{}, returning(skill.Result{Status: skill.StatusOK, Summary: long}), `{}`).Summary), maxSummaryBytes)
	for _, value := range []json.RawMessage{wire.JSON(long), []byte("{")} {
		result := skill.Result{Status: skill.StatusOK, NextContext: map[string]json.RawMessage{"v": value}}
		equal(t, "the code for a bad next_context", try(t, skill.Manifest{}, returning(result), `{}`).Code, skill.OutputInvalid)
	}
}

func TestSensitiveValuesNeverLeave(t *testing.T) {
	m := skill.Manifest{SideEffects: noOp, Sensitive: []string{"pin", "cards.number"}}
	o := try(t, m, returning(skill.Result{
		Status: skill.StatusOK, Data: []byte(`{"cards":[{"kind":"visa","number":"4111"},{"number":"41119999"}]}`),
		Summary:     "visa 4111 and 41119999 with pin 8642",
		NextContext: map[string]json.RawMessage{"pin": []byte(`1`), "last": []byte(`"4111"`), "kind": []byte(`"visa"`)},
	}), `{"pin":8642}`)
	equal(t, "the result", string(wire.JSON(o.Result)), `{"status":"ok","data":{"cards":[{"kind":"visa","number":"***"},{"number":"***"}]},`+
		`"summary":"visa *** and *** with pin ***","next_context":{"kind":"visa","last":"***","pin":"***"}}`)
	equal(t, "the message", try(t, m, returning(skill.Failure("wrong", `a"b or "a\"b" is wrong`)), `{"pin":"a\"b"}`).Message, `*** or "***" is wrong`)
}
