package launch

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/pprof"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/telemetry"
)

// Monitored holds the flags of the programs that keep running.
type Monitored struct {
	Metrics string `env:"METRICS_ADDR" placeholder:"ADDR" help:"Serve /metrics, /healthz, /readyz and /debug/pprof here, such as :9090 (default: off)."`
}

// Monitor starts the telemetry that the settings ask for. The caller closes it.
func (m *Monitored) Monitor(ctx context.Context, service string, log *slog.Logger) (*telemetry.Telemetry, error) {
	profiles := http.NewServeMux() // without pprof.Cmdline, as flags can hold secrets
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return telemetry.Start(ctx, telemetry.Options{Service: service, Version: Version(), Address: m.Metrics, Profiles: profiles, Log: log})
}

// Serve calls run with telemetry started and NATS connected, however long NATS takes to come up.
// The connection's name is the service's.
func (m *Monitored) Serve(ctx context.Context, nats bus.Options, run func(*bus.Bus, *telemetry.Telemetry) error) error {
	monitor, err := m.Monitor(ctx, nats.Name, nats.Log)
	if err != nil {
		return err
	}
	defer monitor.Close()
	nats.Wait = true
	b, err := bus.Connect(ctx, nats)
	if err != nil {
		if ctx.Err() != nil {
			return nil // told to stop before it had started
		}
		return err
	}
	defer b.Close()
	monitor.Connected(b.Conn)
	return run(b, monitor)
}
