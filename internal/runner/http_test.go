package runner_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

// serve makes an http skill whose ${BASE} is a local server.
func serve(tb testing.TB, spec skill.HTTP, handler http.HandlerFunc) (*fixture, *httptest.Server) {
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	f := newFixture(tb, skill.Run{HTTP: &spec})
	f.env["BASE"] = server.URL + "/"
	return f, server
}

func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, strings.Join(strings.Fields(r.Method+" "+r.RequestURI+" "+r.Header.Get("X")+" "+string(body)), " "))
}

func TestHTTPRequest(t *testing.T) {
	x := func(value string) map[string]string { return map[string]string{"x": value} }
	for name, tc := range map[string]struct {
		spec            skill.HTTP
		arguments, want string // an empty want is input_invalid
	}{
		"default":             {skill.HTTP{URL: "${BASE}/a"}, `{"n":1}`, `POST /a {"n":1}`},
		"get":                 {skill.HTTP{URL: "${BASE}?k=1", Method: "get"}, `{"k":2,"q":"a&b","l":[1.50,"x"],"z":null}`, `GET /?k=1&l=1.50&l=x&q=a%26b`},
		"get with its own":    {skill.HTTP{URL: "${BASE}/{arguments.id}", Method: "GET"}, `{"id":"a/b?c#d","n":1}`, `GET /a%2Fb%3Fc%23d`},
		"query":               {skill.HTTP{URL: "${BASE}/?q={arguments.q}&o={arguments.o}&k=${TOKEN}", Method: "GET"}, `{"q":"a b&c=d"}`, `GET /?q=a+b%26c%3Dd&k=s3cret%2Bt0ken`},
		"missing in a header": {skill.HTTP{URL: "${BASE}", Headers: x("{context.app}:{arguments.h}")}, `{}`, ""},
		"header text":         {skill.HTTP{URL: "${BASE}", Headers: x("{arguments.h}"), Body: json.RawMessage(`1`)}, `{"h":"a\r\nB:c"}`, `POST / a%0D%0AB:c 1`},
		"absent header":       {skill.HTTP{URL: "${BASE}", Headers: x("{context.user_id}")}, `{}`, `POST / {}`},
		"body":                {skill.HTTP{URL: "${BASE}", Method: "PUT", Body: json.RawMessage(`{"n":"{arguments.n}","t":"${TOKEN}:{arguments.t}"}`)}, `{"n":2,"t":"\"${TOKEN}{context.app}"}`, `PUT / {"n":2,"t":"s3cret+t0ken:\"${TOKEN}{context.app}"}`},
		"form":                {skill.HTTP{URL: "${BASE}", Headers: map[string]string{"content-type": "application/x-www-form-urlencoded"}}, `{"a":"b&c"}`, `POST / a=b%26c`},
		"dots in a name":      {skill.HTTP{URL: "${BASE}/{arguments.id}", Method: "GET"}, `{"id":"a..b"}`, `GET /a..b`},
		"parent":              {skill.HTTP{URL: "${BASE}/a/{arguments.id}"}, `{"id":".."}`, ""},
		"hidden parent":       {skill.HTTP{URL: "${BASE}/a/{arguments.id}"}, `{"id":"x/../y"}`, ""},
		"parent in halves":    {skill.HTTP{URL: "${BASE}/a/{arguments.id}{arguments.id}"}, `{"id":"."}`, ""},
		"empty segment":       {skill.HTTP{URL: "${BASE}/a/{arguments.id}", Method: "DELETE"}, `{"id":""}`, ""},
		"missing segment":     {skill.HTTP{URL: "${BASE}/a/{arguments.id}"}, `{}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := serve(t, tc.spec, mirror)
			got := f.open(t).Run(t.Context(), newCall(tc.arguments))
			if tc.want == "" {
				wantCode(t, got, skill.InputInvalid)
			} else {
				wantData(t, got, fmt.Sprintf("%q", tc.want))
			}
		})
	}
}

func TestHTTPSendsTheCallsIdentity(t *testing.T) {
	f, _ := serve(t, skill.HTTP{URL: "${BASE}"}, func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"Idempotency-Key", "traceparent", "Skillbus-App", "Skillbus-Session", "Skillbus-Request", "Skillbus-Call", "Skillbus-Dry-Run"} {
			fmt.Fprint(w, r.Header.Get(name), ";")
		}
	})
	call := newCall(`{}`)
	call.Context.TraceParent, call.Context.RequestID, call.Context.DryRun = "00-ab-cd-01", "r\n1", true
	wantData(t, f.open(t).Run(t.Context(), call), `"k1;00-ab-cd-01;shop;s1;r%0A1;c1;true;"`)
}

func TestHTTPStatus(t *testing.T) {
	for _, tc := range []struct {
		status           int
		retryAfter, body string
		read, write      skill.Code
	}{
		{status: 400, read: skill.InputInvalid, write: skill.InputInvalid},
		{status: 422, read: skill.InputInvalid, write: skill.InputInvalid},
		{status: 401, read: skill.Forbidden, write: skill.Forbidden},
		{status: 403, read: skill.Forbidden, write: skill.Forbidden},
		{status: 404, read: skill.NotFound, write: skill.NotFound},
		{status: 408, read: skill.Timeout, write: skill.Timeout},
		{status: 504, read: skill.Timeout, write: skill.Timeout},
		{status: 429, read: skill.ServiceUnavailable, write: skill.ServiceUnavailable},
		{status: 503, read: skill.ServiceUnavailable, write: skill.ExecutionFailed},
		{status: 503, retryAfter: "1", read: skill.ServiceUnavailable, write: skill.ServiceUnavailable},
		{status: 500, read: skill.ExecutionFailed, write: skill.ExecutionFailed},
		{status: 409, body: `{"error_code":"sold_out"}`, read: "sold_out", write: "sold_out"},
		{status: 503, body: `{"error_code":"service_unavailable"}`, read: skill.ServiceUnavailable, write: skill.ExecutionFailed},
	} {
		for effect, want := range map[skill.Effect]skill.Code{skill.NoOp: tc.read, skill.Write: tc.write} {
			t.Run(fmt.Sprint(tc.status, effect), func(t *testing.T) {
				f, _ := serve(t, skill.HTTP{URL: "${BASE}"}, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Retry-After", tc.retryAfter)
					w.WriteHeader(tc.status)
					fmt.Fprint(w, tc.body)
				})
				f.SideEffects = skill.Effects{effect}
				wantCode(t, f.open(t).Run(t.Context(), newCall(`{}`)), want)
			})
		}
	}
}

func TestHTTPNeverResendsAWrite(t *testing.T) {
	for _, method := range []string{"POST", "GET", "DELETE"} {
		var seen atomic.Int32
		f, server := serve(t, skill.HTTP{URL: "${BASE}", Method: method}, func(w http.ResponseWriter, r *http.Request) {
			switch seen.Add(1) {
			case 3:
				panic(http.ErrAbortHandler)
			case 4:
				http.Redirect(w, r, "/again", http.StatusTemporaryRedirect)
			}
		})
		f.SideEffects = skill.Effects{skill.Write}
		r := f.open(t)
		wantData(t, r.Run(t.Context(), newCall(`{}`)), `null`)
		server.CloseClientConnections()
		wantData(t, r.Run(t.Context(), newCall(`{}`)), `null`)
		wantCode(t, r.Run(t.Context(), newCall(`{}`)), skill.ExecutionFailed)
		wantCode(t, r.Run(t.Context(), newCall(`{}`)), skill.ExecutionFailed)
		if seen.Load() != 4 {
			t.Errorf("%s: 4 calls made %d requests", method, seen.Load())
		}
	}
}

func TestHTTPRedirectsStayAtTheOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request left its origin") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.Handle("/near", http.RedirectHandler("/here", http.StatusPermanentRedirect))
	mux.Handle("/lossy", http.RedirectHandler("/here", http.StatusFound))
	mux.Handle("/far", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	mux.HandleFunc("/here", mirror)
	f, _ := serve(t, skill.HTTP{URL: "${BASE}/{arguments.to}", Body: json.RawMessage(`1`)}, mux.ServeHTTP)
	r := f.open(t)
	wantData(t, r.Run(t.Context(), newCall(`{"to":"near"}`)), `"POST /here 1"`)
	wantCode(t, r.Run(t.Context(), newCall(`{"to":"lossy"}`)), skill.ExecutionFailed)
	wantCode(t, r.Run(t.Context(), newCall(`{"to":"far"}`)), skill.ExecutionFailed)
}

func TestHTTPWithNoConnectionDidNothing(t *testing.T) {
	f, server := serve(t, skill.HTTP{URL: "${BASE}?key=${TOKEN}"}, mirror)
	server.Close()
	got := f.open(t).Run(t.Context(), newCall(`{}`))
	wantCode(t, got, skill.ServiceUnavailable)
	if said := got.Message + f.log.String(); strings.Contains(said, "t0ken") {
		t.Errorf("the key was disclosed: %s", said)
	}
}

func TestHTTPLogsAFailureWithItsIDsAndWithoutItsBody(t *testing.T) {
	f, _ := serve(t, skill.HTTP{URL: "${BASE}"}, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "cannot write to ann", http.StatusInternalServerError)
	})
	call, trace := newCall(`{}`), strings.Repeat("ab", 16)
	call.Context.TraceParent, call.Context.SessionID, call.Context.CallID = "00-"+trace+"-00f067aa0ba902b7-01", "s7", "c9"
	wantCode(t, f.open(t).Run(t.Context(), call), skill.ExecutionFailed)
	for _, want := range []string{"answered 500", "trace_id=" + trace, "session=s7", "call=c9"} {
		f.log.await(t, want)
	}
	if log := f.log.String(); strings.Contains(log, "to ann") {
		t.Errorf("the log holds the body: %s", log)
	}
}
