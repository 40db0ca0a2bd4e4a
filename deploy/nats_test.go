package deploy_test

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/internal/agent"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/cli"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skillworker"
)

// command runs the skillbus command with these settings as its flags.
func command(t *testing.T, c launch.Common, args ...string) (status int, output string) {
	var out strings.Builder
	args = append(args, "--nats-url="+c.NATSURL, "--nats-creds="+c.NATSCreds, "--nats-ca="+c.NATSCA, "--nats-cert="+c.NATSCert, "--nats-key="+c.NATSKey)
	return cli.Program().Run(t.Context(), args, &launch.Console{Out: &out, Err: &out}), out.String()
}

// admits wants both workers, a caller and the command line to work with these settings.
func admits(t *testing.T, c launch.Common) {
	t.Helper()
	bed := testbed.New(t)
	bed.Start(func(ctx context.Context, ready func()) error {
		return skillworker.Run(ctx, skillworker.Config{Skills: []skillworker.Skill{bed.Skill("echo", "", nil).Skill}, Ready: ready,
			NATSURL: c.NATSURL, NATSCreds: c.NATSCreds, NATSCA: c.NATSCA, NATSCert: c.NATSCert, NATSKey: c.NATSKey, Log: bustest.Log(t)})
	})
	b, err := bus.Connect(bed.Ctx, c.Bus("agent-worker", bustest.Log(t)))
	must(t, err)
	t.Cleanup(b.Close)
	bed.Start(func(ctx context.Context, ready func()) error {
		return agent.Run(ctx, agent.Options{Bus: b, Config: bed.Config(""), RedisURL: bed.RedisURL, Ready: ready})
	})
	bed.Client, err = client.New(b.Conn)
	must(t, err)
	t.Cleanup(bed.Client.Close)
	bed.Shows(bed.Say("s", testbed.Calling("hi", "echo")), "echo:hi")
	if status, output := command(t, c, "skills", "list"); status != 0 || !strings.Contains(output, "echo") {
		t.Errorf("status %d: %s", status, output)
	}
}

// refuses wants the command line to fail, and to name the cause but no password.
func refuses(t *testing.T, c launch.Common, cause string) {
	t.Helper()
	if status, output := command(t, c, "skills", "list"); status != 1 || !strings.Contains(output, cause) || strings.Contains(output, "hunter") {
		t.Errorf("want %q, got status %d: %s", cause, status, output)
	}
}

func TestNATSWithAPassword(t *testing.T) {
	t.Parallel()
	s := startNATS(t, &server.Options{StoreDir: t.TempDir(), Username: "ann", Password: "hunter2/@"})
	with := func(password string) launch.Common {
		return launch.Common{NATSURL: "nats://" + url.UserPassword("ann", password).String() + "@" + s.Addr().String()}
	}
	admits(t, with("hunter2/@"))
	refuses(t, with("hunter3"), "Authorization Violation")
}

func TestNATSWithAPrivateAuthorityAndAClientCertificate(t *testing.T) {
	t.Parallel()
	authority := issue(t, "authority", nil)
	host, user := issue(t, "nats", authority), issue(t, "worker", authority)
	config, err := server.GenTLSConfig(&server.TLSConfigOpts{CertFile: host.cert, KeyFile: host.key, CaFile: authority.cert, Verify: true})
	must(t, err)
	s := startNATS(t, &server.Options{StoreDir: t.TempDir(), TLSConfig: config, TLSVerify: true, TLSTimeout: 10})
	c := launch.Common{NATSURL: s.ClientURL(), NATSCA: authority.cert, NATSCert: user.cert, NATSKey: user.key}
	admits(t, c)
	refuses(t, launch.Common{NATSURL: c.NATSURL, NATSCA: c.NATSCA}, "tls")
	c.NATSCA = issue(t, "stranger", nil).cert
	refuses(t, c, "unknown authority")
}

func TestNATSWithACredentialsFile(t *testing.T) {
	t.Parallel()
	create := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		must(t, err)
		id, err := pair.PublicKey()
		must(t, err)
		return pair, id
	}
	operator, operatorID := create(nkeys.PrefixByteOperator)
	resolver := &server.MemAccResolver{}
	account := func(limits jwt.JetStreamLimits) (nkeys.KeyPair, string) {
		pair, id := create(nkeys.PrefixByteAccount)
		claims := jwt.NewAccountClaims(id)
		claims.Limits.JetStreamLimits = limits
		token, err := claims.Encode(operator)
		must(t, err)
		must(t, resolver.Store(id, token))
		return pair, id
	}
	credentials := func(issuer nkeys.KeyPair) []byte {
		pair, id := create(nkeys.PrefixByteUser)
		token, err := jwt.NewUserClaims(id).Encode(issuer)
		must(t, err)
		seed, err := pair.Seed()
		must(t, err)
		file, err := jwt.FormatUserConfig(token, seed)
		must(t, err)
		return file
	}
	_, system := account(jwt.JetStreamLimits{})
	ours, _ := account(jwt.JetStreamLimits{DiskStorage: -1, MemoryStorage: -1, Streams: -1, Consumer: -1})
	s := startNATS(t, &server.Options{StoreDir: t.TempDir(), AccountResolver: resolver, SystemAccount: system,
		TrustedOperators: []*jwt.OperatorClaims{jwt.NewOperatorClaims(operatorID)}})
	with := func(file []byte) launch.Common {
		return launch.Common{NATSURL: s.ClientURL(), NATSCreds: write(t, "user.creds", file)}
	}
	admits(t, with(credentials(ours)))
	stranger, _ := create(nkeys.PrefixByteAccount)
	refuses(t, with(credentials(stranger)), "Authorization Violation")
	refuses(t, launch.Common{NATSURL: s.ClientURL(), NATSCreds: "missing.creds"}, "missing.creds")
}

func TestTheServerOfComposeSyncs(t *testing.T) {
	o, err := server.ProcessConfigFile("nats/single.conf")
	must(t, err)
	if !o.JetStream || !o.SyncAlways {
		t.Errorf("JetStream is %t and sync is %t", o.JetStream, o.SyncAlways)
	}
}
