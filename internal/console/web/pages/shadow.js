import { get, post, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, json, number, percent } from "../lib/format.js";
import { ago, badge, button, empty, heading, live, notice, section, sessionLink, skillLink, table, tile, toast } from "../lib/ui.js";
import { canary, promote, sample } from "../lib/versions.js";

export default function shadow({ names: [name, version], signal }) {
  return [heading(`${name} ${version ?? ""}`, [h("a", { href: "#/shadows" }, "Shadows"), " / ", skillLink(name, "versions and history")]),
    live(signal, () => get(url`/admin/skills/${name}/shadow?version=${version}`), show, 5000)];
}

async function replay(report) {
  const { replayed } = await post(url`/admin/skills/${report.name}/replay`, { version: report.version });
  toast(`Replayed ${count(replayed, "call")}.`);
}

const origin = (record) => sessionLink({ app: record.session.app, session: record.session.id });
const newest = (records) => records.toReversed();
const tallies = (title, counts) => Object.keys(counts).length > 0 && h(".actions", { "data-key": title }, h("small.dim", title),
  Object.entries(counts).sort((a, b) => b[1] - a[1]).map(([name, n]) => badge(`${name} × ${number(n)}`)));

function show(r) {
  const compared = r.agreed + r.differed;
  return [
    r.stage === "shadow"
      ? h(".row", h("span", badge("shadow"), ` on ${percent(r.sample / 100)} of traffic`, r.skipped > 0 && `; ${number(r.skipped)} skipped to spare live traffic`),
        h(".actions", button("Replay recent calls", () => replay(r)), sample(r), canary(r), promote(r)))
      : notice("good", `This version is ${r.stage}`, "Below is what was recorded while it was in shadow."),
    r.calls + r.offered + r.missed + r.model_errors === 0 ? empty("Nothing is recorded yet", "The report fills as requests come in. Send some from the ", h("a", { href: "#/playground" }, "playground"), ".") : [
      h(".tiles", tile("Calls", number(r.calls), `${number(r.executed)} ran, ${number(r.calls - r.executed)} only checked`),
        compared > 0 && tile("Agreement", percent(r.agreement), `${number(r.agreed)} agreed, ${number(r.differed)} differed`),
        r.offered > 0 && tile("Chosen", percent(r.trigger_rate), `${number(r.triggered)} of ${count(r.offered, "turn")}${r.tokens ? `, ${count(r.tokens, "token")}` : ""}`),
        tile("Errors", percent(r.error_rate), compared > 0 && `live: ${percent(r.live_error_rate)}`),
        r.executed > 0 && tile("Latency, p95", duration(r.latency.p95_ms), compared > 0 && `live: ${duration(r.live_latency.p95_ms)}`)),
      tallies("Fields that differ", r.fields), tallies("Chosen in place of", r.displaced), tallies("Errors", r.error_codes),
      r.differences.length > 0 && section("Latest differences", newest(r.differences).map(comparison)),
      records("Latest failures", r.failures), records("Latest messages that chose it", r.triggers), records("Latest messages that missed it", r.misses),
    ],
  ];
}

function comparison(record) {
  const side = (tone, value) => h(`pre.${tone}`, value === undefined ? h("i", "absent") : json(value, 2));
  return record.calls.filter((call) => call.differences).map((call) => h(".card.padded.stack", { "data-key": call.id },
    h(".row", h("span.mono.clip", json(call.arguments)), h("small.dim", origin(record), " · ", ago(record.at))),
    h(".diff", h("h3", "Field"), h("h3", "Live"), h("h3", "Shadow"),
      call.differences.map((d) => [h("b.mono", d.path), side("bad", d.live), side("good", d.shadow)]))));
}

const records = (title, list) => list.length > 0 && section(title, table(newest(list), (record) => record.at, {
  Session: origin,
  Message: (record) => record.side?.message ?? record.side?.failure,
  Arguments: (record) => record.calls?.map((call) => h(".mono", json(call.arguments))),
  Result: (record) => record.calls?.map(({ shadow, executed }) => h("div",
    shadow.error_code ? [badge(shadow.error_code, "bad"), " ", shadow.message] : badge(executed ? "ok" : "checked"))),
  "#When": (record) => ago(record.at),
}));
