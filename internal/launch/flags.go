package launch

import (
	"io"
	"log/slog"

	"github.com/alecthomas/kong"

	"github.com/skillbus/skillbus/internal/bus"
)

// Common holds the flags of every program.
type Common struct {
	Version kong.VersionFlag `help:"Print the version and exit."`

	NATSURL      string `name:"nats-url" env:"NATS_URL" group:"NATS" placeholder:"URL" help:"The servers, separated by commas, with any user and password (default: nats://127.0.0.1:4222)."`
	NATSCreds    string `name:"nats-creds" env:"NATS_CREDS" group:"NATS" placeholder:"FILE" help:"A credentials file."`
	NATSCA       string `name:"nats-ca" env:"NATS_CA" group:"NATS" placeholder:"FILE" help:"The authority that signed the server's certificate."`
	NATSCert     string `name:"nats-cert" env:"NATS_CERT" group:"NATS" placeholder:"FILE" help:"A client certificate."`
	NATSKey      string `name:"nats-key" env:"NATS_KEY" group:"NATS" placeholder:"FILE" help:"The client certificate's key."`
	NATSReplicas int    `name:"nats-replicas" env:"NATS_REPLICAS" group:"NATS" placeholder:"N" help:"Copies of each new stream (default: 3 on a cluster, else 1)."`

	LogLevel slog.Level `env:"LOG_LEVEL" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error."`
}

// Logger writes JSON lines, as a worker should.
func (c *Common) Logger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: c.LogLevel}))
}

// Bus turns the flags into connection options.
func (c *Common) Bus(name string, log *slog.Logger) bus.Options {
	return bus.Options{URL: c.NATSURL, Credentials: c.NATSCreds, CA: c.NATSCA, Cert: c.NATSCert, Key: c.NATSKey,
		Replicas: c.NATSReplicas, Name: name, Log: log}
}
