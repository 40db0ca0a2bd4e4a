package gateway

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/testbed"
)

// BenchmarkAddedTime takes the same turn by each way in, one after the other so that noise
// falls on all alike. It reports the median turn over NATS, and what each route adds to that.
func BenchmarkAddedTime(bench *testing.B) {
	b := testbed.New(bench)
	b.Deploy("", b.Skill("echo", "", nil))
	g := start(b, withKeys)
	post := func(line, body string) {
		response, err := g.open(b.Ctx, line, body)
		b.Must(err)
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		b.Must(err)
		equal(bench, "status", response.StatusCode, 200)
	}
	ways := []func(id, message string){
		func(id, message string) { b.Shows(b.Say("nats"+id, message), "echo:") },
		func(id, message string) { post("POST rest"+id+"/requests", message) },
		func(_, message string) { post(completions, chatBody(message)) },
		func(_, message string) { post(completions, chatBody(message, "user", "ann")) },
	}
	times := make([][]time.Duration, len(ways))
	for n := 0; bench.Loop(); n++ {
		id := strconv.Itoa(n)
		message := testbed.Calling(id, "echo")
		for i, way := range ways {
			began := time.Now()
			way(id, message)
			times[i] = append(times[i], time.Since(began))
		}
	}
	median := func(way int) float64 {
		slices.Sort(times[way])
		return times[way][len(times[way])/2].Seconds() * 1000
	}
	bench.ReportMetric(0, "ns/op")
	bench.ReportMetric(median(0), "nats-ms")
	for i, name := range []string{"rest", "chat", "chat-user"} {
		bench.ReportMetric(median(i+1)-median(0), name+"-added-ms")
	}
}

var manyStreams = flag.Int("streams", 0, "how many event streams TestManyStreams holds")

// TestManyStreams holds a stream on each of many sessions, and has every one carry a turn.
// The memory includes the callers' sockets and the NATS server's subscriptions.
func TestManyStreams(t *testing.T) {
	n := *manyStreams
	if n == 0 {
		t.Skip("needs -streams 5000")
	}
	b := testbed.New(t)
	b.Deploy("")
	g := start(b, withKeys)
	before := memoryInUse()
	streams := make([]*bufio.Reader, n)
	skipTo := func(stream *bufio.Reader, want string) {
		for line := ""; !strings.HasPrefix(line, want); {
			var err error
			line, err = stream.ReadString('\n')
			b.Must(err)
		}
	}
	deadline, _ := b.Ctx.Deadline()
	for i := range streams {
		conn, err := net.Dial("tcp", strings.TrimPrefix(g.url, "http://"))
		b.Must(err)
		defer conn.Close()
		b.Must(conn.SetDeadline(deadline))
		fmt.Fprintf(conn, "GET /v1/apps/%s/sessions/s%d/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", b.App, i, appKey)
		streams[i] = bufio.NewReaderSize(conn, 64)
		skipTo(streams[i], "retry:")
	}
	g.want(200, "POST warm/requests", "hello")
	held := memoryInUse() - before
	began := time.Now()
	for i := range streams {
		b.Submit(fmt.Sprint("s", i), event.Request{Message: "hello"})
	}
	for _, stream := range streams {
		skipTo(stream, "event: reply")
	}
	t.Logf("%d streams hold %d MB, %d KB each; all had their reply in %v", n, held>>20, held/n>>10, time.Since(began).Round(time.Millisecond))
}

func memoryInUse() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapInuse + m.StackInuse)
}
