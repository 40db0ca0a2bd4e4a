package cli

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestGatewayAloneAndInDev(t *testing.T) {
	run := laptop(t)
	run("gateway", "--http", "0.0.0.0:0").exits(1, "loopback only")
	run("dev", "--http", "8080").exits(1, "must be like")
	dev := run("dev", "--port", "0", "--http", ":0")
	alone := run("gateway", "--http", ":0", "--nats-url", addressOf(dev))
	alone.says("is ready")
	for _, p := range []*process{alone, dev} {
		url := regexp.MustCompile(`http://[\d.:]+`).FindString(p.out.String() + p.err.String())
		response, err := http.Post(url+"/v1/apps/shop/sessions/s/requests", "text/plain", strings.NewReader("What is 500 * 4?"))
		if err != nil {
			t.Fatal(err)
		}
		reply, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !strings.Contains(string(reply), "2000") {
			t.Errorf("%q answered %s", p.args, reply)
		}
		p.interrupt()
		p.exits(0)
	}
}
