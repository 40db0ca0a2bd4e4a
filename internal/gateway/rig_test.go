package gateway

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	appKey      = "key-of-the-app-000"
	otherKey    = "key-of-another-app"
	operatorAna = "key-of-operator-ana"
	tokenSecret = "a secret that signs the tokens of end users"

	withKeys = `
gateway:
  operators: {ana: {key: ` + operatorAna + `, roles: [supervisor]}}
  apps:
    other: {keys: [` + otherKey + `]}
    $APP:
      keys: [` + appKey + `]
      tokens: {secret: ` + tokenSecret + `}
`
)

// rig is a gateway in front of a deployment, and one caller of it.
type rig struct {
	*testbed.Bed
	url  string
	stop func()
	key  string
}

// start runs a gateway with this skillbus.yaml.
func start(b *testbed.Bed, yaml string, adjust ...func(*Options)) rig {
	b.T.Helper()
	path := filepath.Join(b.T.TempDir(), "skillbus.yaml")
	b.Must(os.WriteFile(path, []byte(strings.ReplaceAll(yaml, "$APP", b.App)), 0o600))
	c, err := config.LoadGateway(path, b.Getenv)
	b.Must(err)
	o := Options{Bus: bustest.Connect(b.T, b.NATSURL), Config: c}
	o.Listener, err = Listen("127.0.0.1:0", c)
	b.Must(err)
	for _, f := range adjust {
		f(&o)
	}
	stop := b.Start(func(ctx context.Context, ready func()) error {
		o.Ready = ready
		return Run(ctx, o)
	})
	b.T.Cleanup(http.DefaultClient.CloseIdleConnections)
	return rig{b, "http://" + o.Listener.Addr().String(), stop, appKey}
}

func (g rig) as(key string) rig {
	g.key = key
	return g
}

// asUser signs a token. more holds claims that add to or replace the usual ones.
func (g rig) asUser(id string, more jwt.MapClaims) rig {
	all := jwt.MapClaims{"sub": id, "aud": g.App, "exp": time.Now().Add(time.Hour).Unix()}
	for name, value := range more {
		if all[name] = value; value == nil {
			delete(all, name)
		}
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, all).SignedString([]byte(tokenSecret))
	g.Must(err)
	return g.as(token)
}

// open sends "METHOD path", where a path with no leading / is under the app's sessions. header holds names and values.
func (g rig) open(ctx context.Context, line, body string, header ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(line, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/v1/apps/" + g.App + "/sessions/" + path
	}
	r, err := http.NewRequestWithContext(ctx, method, g.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if g.key != "" {
		r.Header.Set("Authorization", "Bearer "+g.key)
	}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	r.Host = r.Header.Get("Host")
	return http.DefaultClient.Do(r)
}

type answer struct {
	gjson.Result
	header http.Header
}

func (a answer) text(path string) string { return a.Get(path).String() }

// want sends a request, and fails the test unless the response has this status.
func (g rig) want(status int, line, body string, header ...string) answer {
	g.T.Helper()
	response, err := g.open(g.Ctx, line, body, header...)
	g.Must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	g.Must(err)
	if response.StatusCode != status {
		g.T.Fatalf("%.200s: got %d %.600s, want %d", line, response.StatusCode, data, status)
	}
	checkResponse(g.T, response, data)
	return answer{gjson.ParseBytes(data), response.Header}
}

type sent struct{ id, name, data string }

type reader struct {
	rig
	lines *bufio.Reader
	close func() error
}

func (g rig) stream(line, body string, header ...string) reader {
	g.T.Helper()
	response, err := g.open(g.Ctx, line, body, header...)
	g.Must(err)
	g.T.Cleanup(func() { response.Body.Close() })
	if kind := response.Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/event-stream") {
		g.T.Fatalf("%s: got %d %s, want a stream", line, response.StatusCode, kind)
	}
	return reader{g, bufio.NewReader(response.Body), response.Body.Close}
}

// next returns the next event that has data, or false at the stream's end.
func (r reader) next() (e sent, ok bool) {
	for {
		line, err := r.lines.ReadString('\n')
		if err != nil {
			return e, false
		}
		switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); name {
		case "id":
			e.id = value
		case "event":
			e.name = value
		case "data":
			e.data = value
		case "":
			if e.data != "" {
				checkEvent(r.T, e)
				return e, true
			}
			e = sent{}
		}
	}
}

// through returns the events up to and including the first of this name.
func (r reader) through(name string) (all []sent) {
	r.T.Helper()
	for {
		e, ok := r.next()
		if !ok {
			r.T.Fatalf("the stream ended with no %s event, after %v", name, all)
		}
		if all = append(all, e); e.name == name {
			return all
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("want %q in %.1000q", part, text)
	}
}

// refunds deploys a skill that needs approval, and returns a message that makes the model call it.
func refunds(b *testbed.Bed, approval string) (*testbed.Skill, string) {
	refund := b.Skill("refund", "side_effects: write\napproval: "+approval, nil)
	b.Deploy("", refund)
	return refund, testbed.Calling("A-1", "refund")
}

func object(namesAndValues ...any) string {
	fields := map[string]any{}
	for pair := range slices.Chunk(namesAndValues, 2) {
		fields[pair[0].(string)] = pair[1]
	}
	return string(wire.JSON(fields))
}

func last[T any](all []T) T { return all[len(all)-1] }
