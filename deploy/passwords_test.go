package deploy_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

func TestNoPasswordHasADefault(t *testing.T) {
	file := configure(t)
	o, err := server.ProcessConfigFile(file)
	must(t, err)
	for _, user := range append(o.Users, &server.User{Username: o.Cluster.Username}) {
		t.Run(user.Username, func(t *testing.T) {
			variable := passwordVariable(user.Username)
			t.Setenv(variable, "") // so that it comes back
			must(t, os.Unsetenv(variable))
			if _, err := server.ProcessConfigFile(file); err == nil || !strings.Contains(err.Error(), variable) {
				t.Errorf("without %s: %v", variable, err)
			}
		})
	}
}

func TestAnUnfitPasswordStopsTheServer(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("sh is not on PATH")
	}
	good := password("shop")
	for value, fit := range map[string]bool{good: true, "": false, "secret": false, "1" + good: false, good + "@": false,
		good + "\n": false, good + "\r": false, good + " ": false, good + "\n" + good: false} {
		start := exec.CommandContext(t.Context(), "sh", "nats/start.sh", "echo", "started")
		start.Env = []string{"PATH=" + os.Getenv("PATH"), "SHOP_PASSWORD=" + value}
		output, err := start.CombinedOutput()
		if want := map[bool]string{true: "started", false: "SHOP_PASSWORD: "}[fit]; (err == nil) != fit || !strings.HasPrefix(string(output), want) {
			t.Errorf("%q: %v: %s", value, err, output)
		}
	}
}
