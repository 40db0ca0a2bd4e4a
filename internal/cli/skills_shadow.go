package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/shadow"
)

// shadowReport is the flags of the commands that print one.
type shadowReport struct {
	Samples int `default:"5" help:"How many of the latest triggers, differences and failures to show."`
	period
	format
}

type skillsShadow struct {
	anyVersion
	shadowReport
}

func (c *skillsShadow) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	return c.print(ctx, console, r, c.anyVersion)
}

type skillsReplay struct {
	oneVersion
	Limit int `default:"100" help:"How many of the latest calls to send."`
	shadowReport
}

func (c *skillsReplay) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	sent, err := shadow.Replay(ctx, r.Bus, r.Catalog.View(), c.Name, c.Release, c.Limit)
	if err != nil {
		return err
	}
	fmt.Fprintf(console.Err, "Replayed %s.\n", count(sent, "call"))
	return c.print(ctx, console, r, anyVersion(c.oneVersion))
}

func (s shadowReport) print(ctx context.Context, console *launch.Console, r *remote, v anyVersion) error {
	report, err := shadow.Summarize(ctx, r.Bus, r.Catalog.View(), shadow.Query{Skill: v.Name, Version: v.Release, Since: s.start(), Samples: s.Samples})
	if err != nil {
		return err
	}
	if s.JSON {
		return printJSON(console.Out, report)
	}
	_, err = io.WriteString(console.Out, describeShadow(report))
	return err
}

func describeShadow(r *shadow.Report) string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-13s%s\n", label, oneLine(fmt.Sprintf(format, args...)))
	}
	line("Version", "%s %s, stage %s, sampling %s", r.Name, r.Version, r.Stage, percent(r.Sample/100))
	line("Calls", "%d: %d ran, %d were only checked", r.Calls, r.Executed, r.Calls-r.Executed)
	line("Errors", "%s (%s)", percent(r.ErrorRate), tallies(r.ErrorCodes))
	line("Latency", "%s (p50/p95/p99)", percentiles(r.Latency))
	if r.LiveLatency.P99 > 0 {
		line("Live", "errors %s, latency %s, on the same calls", percent(r.LiveErrorRate), percentiles(r.LiveLatency))
	}
	if r.Agreed+r.Differed > 0 {
		line("Agreement", "%s: %d agreed, %d differed", percent(r.Agreement), r.Agreed, r.Differed)
		line("Fields", "%s", tallies(r.Fields))
	}
	if r.Offered+r.Missed+r.ModelErrors > 0 {
		line("Triggered", "%s: %d of the %d turns in which it was offered; missed %d", percent(r.TriggerRate), r.Triggered, r.Offered, r.Missed)
		line("Displaced", "%s", tallies(r.Displaced))
		line("Tokens", "%d, with %s", r.Tokens, count(int(r.ModelErrors), "failed side request"))
	}
	if r.Skipped > 0 {
		line("Skipped", "%d, to spare live traffic", r.Skipped)
	}
	for _, kind := range []struct {
		title   string
		records []shadow.Record
	}{{"triggers", r.Triggers}, {"misses", r.Misses}, {"differences", r.Differences}, {"failures", r.Failures}} {
		if len(kind.records) > 0 {
			fmt.Fprintf(&b, "\nLatest %s\n", kind.title)
		}
		for _, record := range kind.records {
			line("  session", "%s, request %s", record.Session, record.Request)
			if side := record.Side; side != nil {
				line("  message", "%s", cmp.Or(side.Message, side.Failure))
			}
			for _, call := range record.Calls {
				line("  arguments", "%s", call.Arguments)
				if call.Shadow.Code != "" {
					line("  error", "%s: %s", call.Shadow.Code, call.Shadow.Message)
				}
				for _, d := range call.Differences {
					line("  differs", "%s: live %s, shadow %s", d.Path, cmp.Or(string(d.Live), "absent"), cmp.Or(string(d.Shadow), "absent"))
				}
			}
		}
	}
	return b.String()
}
