package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/model/modeltest"
)

func always(r response) []response { return slices.Repeat([]response{r}, 1000) }

var down = response{Status: 503, Body: "<html>\nService Unavailable</html>"}

func TestFailures(t *testing.T) {
	const key = "sk-very-secret"
	quota := response{Status: 429, Body: `{"error":{"code":"insufficient_quota","message":"no credit"}}`}
	const many = -1
	for name, c := range map[string]struct {
		response
		retryQuota bool
		requests   int
		want       string
	}{
		"bad key":       {response: response{Status: 401, Body: `{"error":{"message":"wrong key\n` + key + `"}}`}, requests: 1, want: `model "a": HTTP 401 Unauthorized: wrong key [hidden]`},
		"array":         {response: response{Status: 404, Body: `[{"error":{"message":"no such model"}}]`}, requests: 1, want: "no such model"},
		"flat":          {response: response{Status: 422, Body: `{"message":"extra inputs"}`}, requests: 1, want: "extra inputs"},
		"string":        {response: response{Status: 402, Body: `{"error":"pay up"}`}, requests: 1, want: "pay up"},
		"redirect":      {response: response{Status: 307, Headers: map[string]string{"Location": "/elsewhere"}}, requests: 1, want: "307"},
		"no credit":     {response: quota, requests: 1, want: "no credit"},
		"throttle":      {response: quota, retryQuota: true, requests: many, want: "no credit"},
		"bad call":      {response: response{Status: 400, Body: `{"error":{"code":"tool_use_failed","message":"oops"}}`}, requests: maxFlukes, want: "oops"},
		"empty":         {response: answering(plain(content(" "), "stop")), requests: maxFlukes, want: "the answer is empty"},
		"down":          {response: down, requests: many, want: "HTTP 503 Service Unavailable"},
		"long pause":    {response: response{Status: 429, Headers: map[string]string{"Retry-After": "3600"}}, requests: 1, want: "429"},
		"out of room":   {response: answering(plain(content("Once upon"), "length")), requests: 1, want: "token limit"},
		"over the rate": {response: response{Status: 429, Body: `{"error":{"message":"Request too large for m"}}`}, requests: 1, want: "too long for the model"},
		"nothing left":  {response: response{Status: 400, Body: "prompt is too long: 9 tokens > 8"}, requests: 1, want: "too long for the model"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, Endpoint{Name: "a", APIKey: key, RetryInsufficientQuota: c.retryQuota}, always(c.response)...)
				start := time.Now()
				_, err := r.complete(t, say("go"))
				wantIn(t, fmt.Sprint(err), c.want)
				wantNotIn(t, fmt.Sprint(err), key, "\n", "<html>")
				if c.requests == many && (time.Since(start) != time.Minute || len(r.requests) < 10) || c.requests != many && len(r.requests) != c.requests {
					t.Errorf("%d requests in %v", len(r.requests), time.Since(start))
				}
			})
		})
	}
}

func TestRetryAfter(t *testing.T) {
	for name, value := range map[string]string{"Retry-After": "Sat, 01 Jan 2000 00:00:30 GMT", "retry-after-ms": "30000", "retry-after": "30"} {
		synctest.Test(t, func(t *testing.T) { // its clock starts at midnight on that day
			r := newRig(t, Endpoint{}, response{Status: 429, Headers: map[string]string{name: value}})
			throttled := make(chan bool, 1)
			time.AfterFunc(29*time.Second, func() { throttled <- r.Throttled() })
			if _, err := r.complete(t, say("go")); err != nil {
				t.Fatal(err)
			}
			if gap := r.times[1].Sub(r.times[0]); gap < 30*time.Second || gap > 31*time.Second {
				t.Errorf("%s: asked again after %v", name, gap)
			}
			if !<-throttled || r.Throttled() {
				t.Errorf("%s: Throttled does not follow the pause", name)
			}
		})
	}
}

func TestOutageIsSharedAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const turns = 200
		r, end := newRig(t, Endpoint{}), time.Now().Add(40*time.Second)
		r.model.Override(func(w http.ResponseWriter, _ []byte) bool {
			if time.Now().Before(end) {
				down.write(w)
			}
			return time.Now().Before(end)
		})
		var all sync.WaitGroup
		for range turns {
			all.Go(func() {
				if _, err := r.complete(t, say("go")); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if n := len(r.requests); n > 2*turns+30 || time.Since(end) > 10*time.Second {
			t.Errorf("%d requests, and done %v after the outage", n, time.Since(end))
		}
		if logs := r.logs.String(); strings.Count(logs, "\n") != 2 {
			t.Errorf("logged:\n%s", logs)
		}
	})
}

func TestHungTrialDoesNotHideARecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, once := newRig(t, Endpoint{}, always(down)...), Request{Messages: history(1)}
		for range breakerFailures {
			_, _ = r.complete(t, once)
		}
		time.Sleep(2 * breakerPause)
		stall(t, r, "", false)
		go r.complete(t, once) //nolint:errcheck // it hangs until the test ends
		synctest.Wait()
		if _, err := r.complete(t, say("go")); err != nil || r.Throttled() {
			t.Errorf("got %v", err)
		}
	})
}

func TestFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := newRig(t, Endpoint{Name: "first"}, always(down)...), newRig(t, Endpoint{Name: "second"}, response{Status: 401})
		chain, request := Chain{first.Client, second.Client}, say("go")
		request.Wait = 0
		_, err := chain.Complete(t.Context(), request)
		wantIn(t, fmt.Sprint(err), `model "first": HTTP 503`, `; model "second": HTTP 401`)
		start := time.Now()
		for range 20 {
			if answer, err := chain.Complete(t.Context(), say("go")); err != nil || answer.Model != "second" || answer.Usage != modeltest.Usage {
				t.Fatalf("got %+v, %v", answer, err)
			}
		}
		if len(first.requests) != breakerFailures || !first.Throttled() || time.Since(start) != 0 {
			t.Errorf("%d requests to the failed model in %v", len(first.requests), time.Since(start))
		}
	})
}

func TestOldTurnsAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		long := response{Status: 400, Body: `{"message":"This model's maximum context length is 8 tokens"}`}
		r, request := newRig(t, Endpoint{}, always(long)...), Request{Messages: history(5)}
		request.Messages = request.Messages[:len(request.Messages)-1]
		before := slices.Clone(request.Messages)
		_, err := r.complete(t, request)
		wantIn(t, fmt.Sprint(err), "too long")
		var turns []int
		for _, body := range r.requests {
			turns = append(turns, len(modeltest.Users([]byte(body))))
			wantIn(t, body, `"role":"system"`, "question 4", "call00004")
		}
		if !slices.Equal(turns, []int{5, 3, 2, 1}) || r.model.Refused.Load() != 0 || fmt.Sprint(before) != fmt.Sprint(request.Messages) {
			t.Errorf("sent %v turns, %d ill-formed", turns, r.model.Refused.Load())
		}
	})
}

// stall makes the next reply stop after body, but for keep-alives if asked.
func stall(t *testing.T, r *rig, body string, keepAlive bool) {
	r.model.Override(func(w http.ResponseWriter, _ []byte) bool {
		r.model.Override(nil)
		_, _ = io.WriteString(w, body)
		for {
			w.(http.Flusher).Flush()
			select {
			case <-t.Context().Done():
				return true
			case <-time.After(time.Second):
				if keepAlive {
					_, _ = io.WriteString(w, ": wait\n\n")
				}
			}
		}
	})
}

func TestStalls(t *testing.T) {
	hi := chunks(content("hi"))
	for _, c := range []struct {
		body      string
		keepAlive bool
		takes     time.Duration
		want      string
	}{
		{hi, false, 10 * time.Second, "idle_timeout_seconds"},
		{hi, true, 30 * time.Second, "(timeout_seconds)"},
		{hi + done, true, drainGrace, "<nil>"},
		{hi + `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\n", true, usageGrace, "<nil>"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, request, start := newRig(t, Endpoint{TimeoutSeconds: 30, IdleTimeoutSeconds: 10}), say("go"), time.Now()
			stall(t, r, c.body, c.keepAlive)
			request.Wait, request.OnText = 0, func(int, int, string) {}
			answer, err := r.complete(t, request)
			wantIn(t, fmt.Sprint(err), c.want)
			if time.Since(start) != c.takes || answer.Message.Text != "hi" {
				t.Errorf("got %q after %v, want it after %v", answer.Message.Text, time.Since(start), c.takes)
			}
		})
	}
}

func TestCancelKeepsTheTextAndSparesTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, request := newRig(t, Endpoint{}), say("go")
		for range breakerFailures {
			ctx, cancel := context.WithCancel(t.Context())
			stall(t, r, chunks(content("So far")), false)
			request.OnText = func(int, int, string) { cancel() }
			answer, err := Chain{r.Client}.Complete(ctx, request)
			if !errors.Is(err, context.Canceled) || answer.Message.Text != "So far" || r.Throttled() {
				t.Errorf("got %+v, %v", answer, err)
			}
		}
	})
}

func TestUsageAddsUpOverAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer, err := newRig(t, Endpoint{}, answering(plain(content(""), "stop"))).complete(t, say("go"))
		if err != nil || answer.Usage.TotalTokens != 7+modeltest.Usage.TotalTokens {
			t.Errorf("got %+v, %v", answer, err)
		}
	})
}

func TestConnectionsAreReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := answering(chunks(content("hi")) + done + strings.Repeat("\n", 9000))
		r, request := newRig(t, Endpoint{}, late, down, late), say("go")
		request.OnText = func(int, int, string) {}
		for range 10 {
			if _, err := r.complete(t, request); err != nil {
				t.Fatal(err)
			}
		}
		if n := r.dials.Load(); n != 1 {
			t.Errorf("opened %d connections", n)
		}
	})
}

type limiterFunc func(e *Endpoint, low bool) error

func (f limiterFunc) Wait(_ context.Context, e *Endpoint, low bool) error { return f(e, low) }

func TestLimiterIsAskedBeforeEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, request := newRig(t, Endpoint{Name: "a", RequestsPerMinute: 60}, down), say("go")
		var asked []string
		r.limiter = limiterFunc(func(e *Endpoint, low bool) error {
			if asked = append(asked, fmt.Sprint(e.Name, low, r.model.Calls.Load())); len(asked) == 1 {
				return errors.New("the bus is away")
			}
			return nil
		})
		request.Low = true
		if _, err := r.complete(t, request); err != nil || !slices.Equal(asked, []string{"atrue 0", "atrue 0", "atrue 1"}) {
			t.Errorf("asked %q, got %v", asked, err)
		}
	})
}

func TestEmbed(t *testing.T) {
	for body, want := range map[string]string{
		`{"data":[{"index":1,"embedding":[2]},{"index":0,"embedding":[1]}]}`: "[[1] [2]] <nil>",
		`{"data":[{"embedding":[1]},{"embedding":[2]}]}`:                     "[[1] [2]] <nil>",
		`{"data":[{"index":0,"embedding":[1]},{"index":7,"embedding":[2]}]}`: "misnumbered",
		`{"data":[{"embedding":[1]}]}`:                                       "1 embeddings came for 2 texts",
		`{"error":{"code":502,"message":"busy"}}`:                            "HTTP 502 Bad Gateway: busy",
	} {
		r := newRig(t, Endpoint{}, answering(body))
		vectors, err := r.Embed(t.Context(), []string{"a", "b"})
		wantIn(t, fmt.Sprint(vectors, err), want)
	}
}

// history has a system message, then turns of a question, a call, its result and an answer.
func history(turns int) []chat.Message {
	sentence := "The parcel left our warehouse on Monday and should reach you within three working days. "
	messages := []chat.Message{{Role: chat.System, Text: strings.Repeat(sentence, 4)}}
	for i := range turns {
		id := fmt.Sprintf("call%05d", i)
		messages = append(messages,
			chat.Message{Role: chat.User, Text: fmt.Sprintf("question %d: where is my order?", i)},
			chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: id, Name: "echo", Arguments: []byte(`{"text":"A-1042"}`)}}},
			chat.Message{Role: chat.ToolResult, CallID: id, Text: `{"status":"shipped","note":"` + sentence + `"}`},
			chat.Message{Role: chat.Assistant, Text: strings.Repeat(sentence, 3)})
	}
	return messages
}
