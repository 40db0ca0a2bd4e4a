package executor

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// spawn starts a worker as a process.
func (r *rig) spawn(skills string) *os.Process {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), childNATS+"="+r.url, childSkills+"="+skills)
	_, err := cmd.StdinPipe()
	r.must(err)
	r.must(cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process
}

func TestAKilledWorkersCallsAreTakenOver(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	hits := make(chan string, 10)
	var seen sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		hits <- req.URL.Path
		if _, again := seen.LoadOrStore(req.URL.Path, true); !again {
			<-req.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	manifests := map[string]string{
		"read":  "side_effects: no_op",
		"keyed": "idempotent: true",
		"write": "once_per: [n]\ninput_schema: " + string(countSchema),
	}
	for name, fields := range manifests {
		writeSkill(t, dir, name, fmt.Sprintf("name: %s\nversion: 1.0.0\ndescription: Do it.\nrun: {http: {url: %q}}\n%s", name, server.URL+"/"+name, fields))
	}
	victim := r.spawn(dir)
	send := func(name string) *wire.Call { return r.send(r.call(`{"n":1}`, func(c *wire.Call) { c.Skill = name })) }
	read, keyed, write := send("read"), send("keyed"), send("write")
	for range manifests {
		receive(r, hits)
	}

	r.must(victim.Kill())
	killed := time.Now()
	r.start(Options{Sources: Sources{Paths: []string{dir}}})
	equalWrite := send("write")
	r.outcome(read, "")
	r.outcome(keyed, "")
	r.outcome(write, skill.OutcomeUnknown)
	t.Log("taken over in", time.Since(killed))
	r.outcome(equalWrite, skill.OutcomeUnknown)
	equal(t, "the number of calls made again", len(hits), 2)
}
