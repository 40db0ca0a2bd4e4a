package doctor

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/inspect"
)

// oldestNATS is the oldest that skillbus is tested on. Its -0 lets that version's release candidates in.
var oldestNATS = semver.MustParse("2.15.0-0")

const natsFix = "Run this with an agent worker's NATS user. If you do, look for a lost quorum or a full disk in the NATS servers' logs."

// checkDeployment checks NATS and then, as far as that allows, what works through it.
func checkDeployment(ctx context.Context, o bus.Options) []Finding {
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	o.Log = slog.New(slog.DiscardHandler)
	b, err := bus.Connect(ctx, o)
	if err != nil {
		return []Finding{found(Fail, "nats", "%v", err).fix(
			"Start NATS (`skillbus dev` has one), or correct NATS_URL, with its user and password, and NATS_CREDS or NATS_CA.")}
	}
	defer b.Close()
	findings := []Finding{checkVersion(b.Conn.ConnectedServerVersion())}
	if _, err := b.JS.AccountInfo(ctx); inspect.LacksJetStream(err) {
		return append(findings, found(Fail, "jetstream", "this NATS user has no JetStream").fix(
			"Connect as an agent worker or an operator does, not as an app or a skill worker. "+
				"If you do, start nats-server with -js, and give the account `jetstream: enabled`."))
	} else if err != nil {
		return append(findings, found(Fail, "jetstream", "JetStream does not answer: %v", err).fix(natsFix))
	}
	streams, exist := checkStreams(ctx, b)
	if findings = append(findings, streams...); !exist {
		return findings
	}
	return append(findings, checkFleet(ctx, b)...)
}

func checkVersion(version string) Finding {
	if v, err := semver.NewVersion(version); err == nil && v.LessThan(oldestNATS) {
		return found(Fail, "nats", "the server is version %s", version).fix("Upgrade NATS to %d.%d or later.", oldestNATS.Major(), oldestNATS.Minor())
	}
	return found(OK, "nats", "connected to version %s", version)
}

// checkStreams also reports whether any worker has ever run.
func checkStreams(ctx context.Context, b *bus.Bus) (findings []Finding, exist bool) {
	var missing, lone, lagging []string
	for _, s := range b.All() {
		info, err := s.Info(ctx, "")
		switch {
		case bus.Missing(err):
			missing = append(missing, s.Name())
		case err != nil:
			return []Finding{found(Fail, "streams", "%s does not answer: %v", s.Name(), err).fix(natsFix)}, false
		case b.Conn.ConnectedClusterName() == "" || info.Cluster == nil:
		case info.Cluster.Leader == "":
			return []Finding{found(Fail, "streams", "%s has no leader", s.Name()).fix("Bring back most of the NATS servers that hold it.")}, false
		case info.Config.Replicas < 3:
			lone = append(lone, s.Name())
		case slices.ContainsFunc(info.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return p.Offline || !p.Current }):
			lagging = append(lagging, s.Name())
		}
	}
	if missing != nil {
		findings = append(findings, found(Fail, "streams", "missing: %s", strings.Join(missing, ", ")).fix(
			"Start or restart an agent worker, which creates them. If one has run before, check that NATS_URL names the same account."))
	}
	if lone != nil {
		findings = append(findings, found(Warn, "streams", "fewer than 3 copies on a cluster: %s", strings.Join(lone, ", ")).fix(
			"Run `nats stream edit NAME --replicas 3` for each, so that a server can be lost."))
	}
	if lagging != nil {
		findings = append(findings, found(Warn, "streams", "a copy is offline or behind: %s", strings.Join(lagging, ", ")).fix(
			"`nats stream report` names the server. Bring it back before another is lost."))
	}
	if findings == nil {
		findings = append(findings, found(OK, "streams", "JetStream is on, and all %d are whole", len(b.All())))
	}
	return findings, len(missing) < len(b.All())
}
