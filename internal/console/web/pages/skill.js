import { get, url } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { duration, number, percent } from "../lib/format.js";
import { ago, badge, empty, heading, live, notice, refresh, section, select, table } from "../lib/ui.js";
import { control, controls, healthColumns, ref, stage } from "../lib/versions.js";

export default function skill({ names: [name], signal }) {
  const range = select({ "aria-label": "Period", onchange: refresh }, [["1", "Last hour"], ["6", "Last 6 hours"], ["24", "Last day"]]);
  const show = ({ versions, disabled, history, period_seconds }) => [
    disabled && notice("bad", "The whole skill is disabled", control({ name }, "Enable", "enable", "Each version goes back to the stage that it had.")),
    table(versions, ref, { Version: (v) => h("b", v.version), ...healthColumns }),
    versions.map((v) => versionSection(v, disabled, Date.now() - range.value * 36e5, period_seconds * 1000)),
    section("History", !history?.length ? empty("No changes yet", "The manifests decide how this skill is rolled out.") : table(history, (c) => c.revision, {
      When: (c) => ago(c.at), By: (c) => c.by, Version: (c) => c.version ?? "all", Change: (c) => c.action, Reason: (c) => c.reason,
    })),
  ];
  return [heading(name, h("a", { href: "#/skills" }, "Skills"), range),
    live(signal, () => get(url`/admin/skills/${name}?hours=${range.value}`), show, 3000)];
}

function versionSection(v, disabled, from, period) {
  const frame = { points: v.stats.series?.filter((p) => p.calls > 0) ?? [], from, period };
  return h("section", { "data-key": v.version },
    h(".row", h(".actions", h("h2", "Version ", v.version), stage(v), v.side_effects?.map((effect) => badge(effect)), v.made && badge("made in the console")),
      h(".actions", v.stage === "shadow" && h("a.button", { href: url`#/shadows/${v.name}/${v.version}` }, "Shadow report"), !disabled && controls(v))),
    h("p.dim", v.description),
    v.stats.unverified && notice("warn", "Not yet proven", `No call has passed with ${v.stats.unverified.join(", ")}.`),
    frame.points.length > 0 && h(".charts",
      chart({ ...frame, title: "Calls", bars: true, format: number, series: [{ name: `in ${duration(period)}`, tone: "info", value: (p) => p.calls }] }),
      chart({ ...frame, title: "Error rate", bars: true, format: (n) => percent(n / 100), series: [{ name: "failed", tone: "bad", value: (p) => 100 * p.error_rate }] }),
      chart({ ...frame, title: "Latency", format: duration, series: [["p50", "good"], ["p95", "info"], ["p99", "warn"]]
        .map(([name, tone]) => ({ name, tone, value: (p) => p.latency[`${name}_ms`] })) })),
    v.stats.errors && h(".actions", h("small.dim", "Errors"), Object.entries(v.stats.errors).map(([code, n]) => badge(`${code} × ${number(n)}`, "bad"))));
}
