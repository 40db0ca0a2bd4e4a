import { follow, get, post, sessionURL, url } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { between, count } from "../lib/format.js";
import { callLine, cancelButton, finished, outcome, prompt, taskCard, turnsOf, waitsOf } from "../lib/turn.js";
import { acting, button, empty, field, heading, live, refresh, select } from "../lib/ui.js";

const randomName = () => Array.from(crypto.getRandomValues(new Uint8Array(5)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export default function playground({ signal, overview }) {
  const apps = overview.apps ?? [];
  const settings = { app: apps[0] ?? "default", agent: "default", user: "tester", roles: "", session: `play-${randomName()}`,
    ...JSON.parse(sessionStorage.playground ?? "{}") };
  const save = (change) => (sessionStorage.playground = JSON.stringify(Object.assign(settings, change)));
  const restart = (change) => {
    save({ ...change, session: `play-${randomName()}`, used: false });
    dispatchEvent(new Event("hashchange"));
  };
  const drafts = new Map();
  let story;

  const chat = live(signal, async () => {
    story = !settings.used ? null : await get(url`/admin/sessions/${settings.app}/${settings.session}`).catch((error) => {
      if (error.status !== 404) throw error;
      return null;
    });
    return story;
  }, show);
  const scroller = h(".chat", { role: "log", "aria-label": "Conversation", tabindex: 0 }, chat);

  function show() {
    if (!story) return empty("Try your agent", "Send a message to see each skill call as it happens. This is a real session: what you approve is done.");
    return [turnsOf(story).map((turn) => exchange(turn, story, drafts.get(turn.request)?.text, overview)),
      story.tasks.filter((task) => task.async).map((task) => taskCard(task, story, overview))];
  }

  // A browser has few connections for each host, so a tab that is hidden gives its stream up.
  let listening;
  const listen = () => {
    listening?.abort();
    listening = new AbortController();
    if (!document.hidden) follow(settings, AbortSignal.any([signal, listening.signal]), hear);
  };
  function hear(type, data) {
    if (type !== "delta") return refresh();
    let draft = drafts.get(data.request);
    if (!draft || data.attempt > draft.attempt) drafts.set(data.request, (draft = { attempt: data.attempt, text: "", bytes: 0 }));
    if (data.attempt < draft.attempt || data.offset !== draft.bytes) return; // after a gap, wait for the reply
    draft.text += data.text;
    draft.bytes += new TextEncoder().encode(data.text).length;
    if (story) patch(chat, show());
  }
  document.addEventListener("visibilitychange", listen, { signal });
  listen();

  // The id changes only with the text, so that sending again after a failure runs nothing twice.
  let id = randomName();
  const message = h("textarea", { name: "message", rows: 2, required: true, autofocus: true, "aria-label": "Message",
    placeholder: "Write a message. Enter sends it.", oninput: () => (id = randomName()),
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      message.form.requestSubmit();
    } });
  const send = acting(async () => {
    const text = message.value.trim();
    if (!text) return;
    const user = settings.user ? { id: settings.user, roles: settings.roles.split(/[\s,]+/).filter(Boolean) } : undefined;
    await post(`${sessionURL(settings)}/requests?wait=0`, { id, message: text, agent: settings.agent, user, stream: true });
    save({ used: true });
    if (message.value.trim() === text) message.value = "";
    id = randomName();
    scroller.scrollTop = 0; // the bottom, since the column is reversed
  });

  const setting = (name, apply = save) => ({ name, value: settings[name], onchange: ({ target }) => apply({ [name]: target.value.trim() }) });
  return h(".playground",
    heading("Playground", ["Session ", h("a.mono", { href: url`#/sessions/${settings.app}/${settings.session}` }, settings.session)],
      field("App", apps.length ? select(setting("app", restart), apps, settings.app) : h("input", setting("app", restart))),
      field("Agent", select(setting("agent"), overview.agents ?? ["default"], settings.agent)),
      field("User", h("input", setting("user"))), field("Roles", h("input", { ...setting("roles"), placeholder: "none" })),
      button("New session", () => restart())),
    scroller, h("form.composer", { onsubmit: send }, message, h("button.primary", "Send")));
}

function exchange(turn, story, streamed, overview) {
  const draft = !turn.rounds?.some((round) => round.text === streamed?.trim()) && streamed;
  // Waiting on the model or a healthy skill is what a chat does, so it is spelled out only once it lasts.
  const telling = turn.waiting?.filter((w) => ["approval", "pending"].includes(w.on) || w.workers === 0 || !draft && Date.now() - new Date(w.since) > 3000);
  return h(".exchange", { "data-key": turn.request },
    h(turn.parent ? "p.dim" : ".question", prompt(turn)),
    turn.rounds?.map((round) => [round.text && h(".answer", round.text), round.calls?.map((call) => callLine(call, story))]),
    waitsOf(telling, story, overview),
    finished(turn) ? outcome(turn) : draft && h(".answer.draft", draft),
    h(".row", { "data-key": "foot" }, h("small.dim", finished(turn)
      ? [between(turn.accepted, turn.ended), turn.usage && ` · ${count(turn.usage.total_tokens, "token")}`] : turn.waiting?.some((w) => w.on === "approval") ? "Paused" : "Working…"), cancelButton(story, turn)));
}
