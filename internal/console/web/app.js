// The frame around the pages: the key, the menu and the routes.
import { get, hasKey, setKey } from "./lib/api.js";
import { h, patch, svg } from "./lib/dom.js";
import { count } from "./lib/format.js";
import { button, empty, field, notice, repeat } from "./lib/ui.js";
import approvals from "./pages/approvals.js";
import create from "./pages/create.js";
import playground from "./pages/playground.js";
import session from "./pages/session.js";
import sessions from "./pages/sessions.js";
import shadow from "./pages/shadow.js";
import shadows from "./pages/shadows.js";
import skill from "./pages/skill.js";
import skills from "./pages/skills.js";

// Each section has a page of its own, and perhaps one for the thing that the rest of the path names.
const sections = {
  playground: { title: "Playground", page: playground, icon: "M4 5h16v11h-9l-4 4v-4H4z" },
  sessions: { title: "Sessions", page: sessions, detail: session, icon: "M4 6h9M8 12h12M6 18h9" },
  approvals: { title: "Approvals", page: approvals, icon: "M4 4h16v16H4zM8 12l3 3 5-6" },
  skills: { title: "Skills", page: skills, detail: skill, icon: "M13 3L5 14h6l-1 7 9-11h-6z" },
  shadows: { title: "Shadows", page: shadows, detail: shadow, icon: "M4 4h11v11H4zM9 20h11V9" },
  new: { title: "New skill", page: create, icon: "M12 5v14M5 12h14" },
};

const main = document.querySelector("main");
const overview = {};
let current, leave;

function route() {
  leave?.abort();
  leave = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const [path, query] = location.hash.slice(2).split("?");
  const [name, ...names] = path.split("/").filter(Boolean); // the names of apps, sessions and skills need no decoding
  current = name ?? "playground";
  const section = Object.hasOwn(sections, current) ? sections[current] : {};
  const page = names.length ? section.detail : section.page;
  document.title = [...names.slice(-1), section.title, "skillbus"].filter(Boolean).join(" · ");
  main.replaceChildren();
  patch(main, page ? page({ names, query: new URLSearchParams(query), signal: leave.signal, overview }) : empty("There is no such page", "Pick one from the menu."));
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  drawMenu();
}

function switchTheme() {
  const dark = document.documentElement.dataset.theme ? document.documentElement.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = document.documentElement.dataset.theme = dark ? "light" : "dark";
}

const brand = () => h(".brand", h("img", { src: "logo.svg", alt: "" }), "skillbus");

function drawMenu() {
  const workers = (n, kind) => h(`small.legend.${n ? "good" : "bad"}`, count(n, `${kind} worker`));
  patch(document.getElementById("side"), brand(),
    h("nav", Object.entries(sections).map(([name, { title, icon }]) => h("a", { href: `#/${name}`, "aria-current": name === current && "page" },
      svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: icon })), title,
      name === "approvals" && overview.approvals > 0 && h("span.badge.warn", overview.approvals, overview.approvals === overview.max_approvals && "+")))),
    h("footer", workers(overview.agent_workers, "agent"), workers(overview.skill_workers, "skill"),
      h("small.dim", overview.keys ? `Signed in as ${overview.operator.id}` : "No keys: loopback only"),
      h(".actions", button("Theme", switchTheme), overview.keys && button("Sign out", () => setKey("")))));
}

function askForKey(error) {
  const submit = (event) => {
    event.preventDefault();
    setKey(event.target.elements.key.value.trim());
  };
  document.body.replaceChildren(h("form.card.padded.stack.gate", { onsubmit: submit }, brand(),
    field("Operator key", h("input", { name: "key", type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" }),
      "One of gateway.operators in skillbus.yaml. It is kept until this tab closes."),
    hasKey() && h("p.problem", { role: "alert" }, `Refused: ${error.message}.`), h("button.primary", "Sign in")));
  document.querySelector("input").focus();
}

const signedIn = new AbortController();
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
repeat(signedIn.signal, 3000, async () => {
  const alarm = document.getElementById("alarm");
  try {
    Object.assign(overview, await get("/admin/overview"));
  } catch (error) {
    if (error.status !== 401 && error.status !== 403) return patch(alarm, notice("bad", "The console is cut off", error.message, " It keeps trying."));
    signedIn.abort();
    leave?.abort();
    return askForKey(error);
  }
  patch(alarm, overview.agent_workers === 0 && notice("bad", "No agent worker is running", "Requests wait until you start agent-worker."));
  if (leave) return drawMenu();
  addEventListener("hashchange", route, { signal: signedIn.signal });
  route();
});
