import { get, remove, sessionURL, url } from "../lib/api.js";
import { bar } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { between, count } from "../lib/format.js";
import { callDetails, callStatus, cancelButton, outcome, prompt, taskCard, turnsOf, waitsOf } from "../lib/turn.js";
import { ago, badge, button, confirm, heading, live, notice, section, toast } from "../lib/ui.js";

const maxTurns = 1000;

export default function session({ names: [app, session], signal, overview }) {
  let last = 20;
  const erase = () => confirm({ title: `Erase ${session}`, text: "The session is removed from every store. This cannot be undone.", label: "Erase", style: "danger" },
    async () => {
      await remove(sessionURL({ app, session }));
      toast("The session is being erased.");
    });
  const show = (story) => {
    const tasks = story.tasks.filter((task) => task.async);
    // What holds the session up comes first, and then the newest.
    const turns = turnsOf(story).reverse().sort((a, b) => (b.status === "running") - (a.status === "running"));
    return [
      story.erasing && notice("warn", "This session is being erased", "It goes once its calls have ended."),
      tasks.length > 0 && section("Open tasks", tasks.map((task) => taskCard(task, story, overview))),
      section("Turns", turns.map((turn) => turnCard(turn, story, overview))),
      story.turns.length >= last && last < maxTurns && h(".actions", button("Show earlier turns", () => (last = Math.min(4 * last, maxTurns)))),
    ];
  };
  return [
    heading(session, [h("a", { href: "#/sessions" }, "Sessions"), " / ", h("a", { href: url`#/sessions?app=${app}` }, app)], button("Erase", erase, "danger")),
    live(signal, () => get(url`/admin/sessions/${app}/${session}?last=${last}`), show),
  ];
}

function turnCard(turn, story, overview) {
  const facts = [turn.user && `user ${turn.user}`, turn.agent && `agent ${turn.agent}`, turn.batch && "batch", `request ${turn.request}`,
    turn.usage && count(turn.usage.total_tokens, "token"), ...(turn.feedback ?? []).map((f) => `rated ${f.score}${f.reason ? `: ${f.reason}` : ""}`)];
  return h("article.card.padded.stack", { "data-key": turn.request },
    h(".row", h(".actions", h("b", turn.number ? `Turn ${turn.number}` : "Request"), badge(turn.status), h("small.dim", facts.filter(Boolean).join(" · "))),
      h(".actions", h("small.dim", ago(turn.accepted), turn.ended && `, took ${between(turn.accepted, turn.ended)}`), cancelButton(story, turn))),
    h(".prompt", prompt(turn)),
    waitsOf(turn.waiting, story, overview),
    turn.rounds && timeline(turn, story),
    outcome(turn));
}

function timeline(turn, story) {
  const start = new Date(turn.accepted), end = new Date(turn.ended ?? Date.now());
  const at = (time) => Math.min(Math.max((new Date(time ?? end) - start) / Math.max(end - start, 1), 0), 1);
  const span = (key, label, status, from, to, tone, details) => h("details.span", { "data-key": key },
    h("summary", h("span.clip", label), h("span", status), bar(at(from), Math.max(at(to), at(from) + 0.001), tone), h("small.dim.number", between(from, to))), details);
  const call = (c, depth) => [
    span(c.id, [h("span.dim", " ".repeat(depth), depth > 0 && "↳ "), h("b.mono", c.skill), " ", h("small.dim", c.version, c.role && ` ${c.role}`)],
      callStatus(c, story), c.opened, c.ended, !c.ended ? "warn" : c.result?.error_code ? "bad" : "good", callDetails(c)),
    c.children?.map((child) => call(child, depth + 1)),
  ];
  return h(".timeline", { "data-key": "timeline" }, turn.rounds.map((round, i) => [
    round.asked && span(i, ["Model ", h("small.dim", round.model)], h("small.dim", round.usage && count(round.usage.total_tokens, "token")), round.asked, round.answered, "info",
      h(".details", h("p", h("span.dim", "Offered: "), round.offered?.join(", ") ?? "no skills"), round.text && h(".answer", round.text))),
    round.calls?.map((c) => call(c, 0)),
  ]));
}
