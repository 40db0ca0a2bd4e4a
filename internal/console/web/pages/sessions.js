import { get, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { prompt } from "../lib/turn.js";
import { ago, badge, empty, field, heading, live, sessionLink, table } from "../lib/ui.js";
import { diagnose } from "../lib/waits.js";

export default function sessions({ query, signal, overview }) {
  const { app = "", user = "", before = "" } = Object.fromEntries(query);
  const page = (before) => url`#/sessions?app=${app}&user=${user}&before=${before}`;
  const find = (event) => {
    event.preventDefault();
    const [app, session, user] = [...new FormData(event.target).values()].map((value) => value.trim());
    location.hash = session ? url`#/sessions/${app || (overview.apps?.[0] ?? "default")}/${session}` : url`#/sessions?app=${app}&user=${user}`;
  };
  const show = ({ sessions, next, broken }) => [
    sessions.length === 0 ? empty(app || user ? "No session matches" : "No sessions yet",
      "A session is listed once an agent worker has read it; before that, find it by app and name. Or start one in the ", h("a", { href: "#/playground" }, "playground"), ".")
      : table(sessions, (s) => `${s.app}.${s.session}`, {
        Session: sessionLink,
        User: (s) => s.user ?? h("span.dim", "–"),
        "Latest request": (s) => h(".clip.wide", prompt(s)),
        Status: (s) => s.waiting?.map((wait) => diagnose(wait, broken)).slice(0, 1).map(([tone, title]) => badge(title, tone)) ?? badge(s.status),
        "#Turns": (s) => s.turns,
        "#Active": (s) => ago(s.active),
      }),
    h(".actions", { "data-key": "paging" }, before && h("a.button", { href: page("") }, "Newest"), next && h("a.button", { href: page(next) }, "Older")),
  ];
  return [
    heading("Sessions", "The most recently active first.", h("form.actions", { onsubmit: find },
      field("App", h("input", { name: "app", value: app, placeholder: "any" })), field("Session", h("input", { name: "session", placeholder: "any" })),
      field("User", h("input", { name: "user", value: user, placeholder: "any" })), h("button", "Find"))),
    // A search by user reads the whole journal, so it is seldom repeated.
    live(signal, () => get(url`/admin/sessions?app=${app}&user=${user}&before=${before}`), show, user ? 600_000 : 3000),
  ];
}
