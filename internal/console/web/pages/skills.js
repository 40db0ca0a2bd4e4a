import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number, percent } from "../lib/format.js";
import { empty, heading, live, refresh, skillLink, table, tile } from "../lib/ui.js";
import { healthColumns, ref } from "../lib/versions.js";

const maxRows = 200;

const ailing = (v) => v.traffic > 0 && v.workers === 0 || v.load.open_breakers > 0;

export default function skills({ signal }) {
  const search = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: refresh });
  const show = (all) => {
    if (all.length === 0) return empty("No skills yet", "Start skill-worker --skills PATH, or ", h("a", { href: "#/new" }, "make one here"), ".");
    const sum = (of) => all.reduce((total, v) => total + of(v), 0);
    const calls = sum((v) => v.stats.calls);
    const found = all.filter((v) => `${v.name} ${v.description}`.toLowerCase().includes(search.value.toLowerCase())).sort((a, b) => ailing(b) - ailing(a));
    return [
      h(".tiles", tile("Calls", number(calls), "in the last hour"),
        tile("Errors", calls ? percent(sum((v) => v.stats.calls * v.stats.error_rate) / calls) : "–", "of those calls"),
        tile("Queued", number(sum((v) => v.load.queued)), `${number(sum((v) => v.load.running))} running`),
        tile("Need attention", number(sum(ailing)), "no worker, or an open breaker")),
      found.length === 0 ? empty("No skill matches", "Try another word.") : table(found.slice(0, maxRows), ref, {
        Skill: (v) => [h("b", skillLink(v.name)), " ", h("small.dim", v.version), h("small.dim.clip.about", v.description)],
        ...healthColumns,
      }),
      found.length > maxRows && h("p.dim", `${number(found.length - maxRows)} more. Filter to find them.`),
    ];
  };
  return [heading("Skills", "Every version in the catalog.", search, h("a.button.primary", { href: "#/new" }, "New skill")),
    live(signal, () => get("/admin/skills"), show, 3000)];
}
