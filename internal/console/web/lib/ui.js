import { pause, url } from "./api.js";
import { h, patch } from "./dom.js";
import { between, json } from "./format.js";

const tones = {
  good: ["ok", "live", "approved", "closed"],
  bad: ["error", "rejected", "denied", "refused", "rolled back"],
  warn: ["unread", "queued", "canary", "needs approval", "pending"],
  info: ["running", "shadow", "task"],
};

export const badge = (text, tone = Object.keys(tones).find((tone) => tones[tone].includes(text))) => h(`span.badge.${tone ?? "plain"}`, text);
export const heading = (title, about, ...actions) => h("header.heading", h("div", h("h1", title), h("p.dim", about)), h(".actions", actions));
export const empty = (title, ...hint) => h(".empty", h("strong", title), h("p", hint));
export const notice = (tone, title, ...text) => h(`.notice.${tone}`, h("strong", title), h("p", text));
export const section = (title, ...content) => h("section", { "data-key": title }, h("h2", title), content);
export const tile = (label, value, note) => h(".tile", h("span.dim", label), h("b", value), h("small.dim", note));
export const code = (value) => h("pre", json(value, 2));
export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small.dim", hint));
export const sessionLink = ({ app, session }) => h("a", { href: url`#/sessions/${app}/${session}` }, h("span.dim", app, " / "), session);
export const skillLink = (name, text = name) => h("a", { href: url`#/skills/${name}` }, text);

export const ago = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() },
  Date.now() - new Date(time) < 60_000 ? "just now" : `${between(time)} ago`);

export const select = (attributes, options, chosen) => h("select", attributes,
  options.map((option) => [option].flat()).map(([value, label = value]) => h("option", { value, selected: value === chosen }, label)));

/** columns maps each title to a function of a row. A title that starts with # is of a column of numbers. */
export function table(rows, key, columns) {
  const cell = (tag, title, content) => h(title.startsWith("#") ? `${tag}.number` : tag, content);
  return h(".card.scroll", h("table",
    h("thead", h("tr", Object.keys(columns).map((title) => cell("th", title, title.replace("#", ""))))),
    h("tbody", rows.map((row) => h("tr", { "data-key": key(row) }, Object.entries(columns).map(([title, show]) => cell("td", title, show(row))))))));
}

export function toast(text, tone = "good") {
  const note = h(`.toast.${tone}`, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone === "good" ? 4000 : 10_000);
}

const busy = new WeakSet();

/** Makes an event handler that runs once at a time, shows its error, and then refreshes the page. */
export const acting = (act) => async (event) => {
  const source = event.currentTarget;
  event.preventDefault();
  // The second half of a double click could land on the next row, which has moved up.
  if (busy.has(source) || event.detail > 1) return;
  busy.add(source);
  try {
    await act(event);
  } catch (error) {
    toast(error.message, "bad");
  }
  busy.delete(source);
  refresh();
};

export const button = (label, act, style = "plain") => h(`button.${style}`, { type: "button", "data-key": label, onclick: acting(act) }, label);

/** Asks before an action. act gets the fields' values, and the dialog stays open if it fails. */
export function confirm({ title, text, fields, label, style = "primary" }, act) {
  const problem = h("p.problem", { role: "alert" });
  const submit = acting(async ({ target }) => {
    try {
      await act(Object.fromEntries(new FormData(target)));
      dialog.close();
    } catch (error) {
      patch(problem, error.message);
    }
  });
  const dialog = h("dialog", { "aria-label": title }, h("form.stack", { onsubmit: submit }, h("h2", title), h("p.dim", text), fields, problem,
    h(".actions", button("Back", () => dialog.close()), h(`button.${style}`, label))));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

export const reasonField = () => field("Reason", h("input", { name: "reason", maxlength: 120, placeholder: "Optional" }));

export const refresh = () => dispatchEvent(new Event("refresh"));

/** Runs work now, then every so often while the tab shows and at each refresh(), but never twice at once. */
export async function repeat(signal, ms, work) {
  let wake;
  addEventListener("refresh", () => wake(), { signal });
  while (!signal.aborted) {
    const woken = new Promise((resolve) => (wake = resolve));
    await work();
    await pause(50); // a burst of events is taken as one
    await Promise.race([woken, pause(ms)]);
    if (document.hidden) await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true, signal }));
  }
}

/** An element that keeps showing what load returns. After a failure it keeps the last of it, under the error. */
export function live(signal, load, show, ms = 2000) {
  const root = h(".stack", h("p.dim", "Loading…"));
  let data;
  repeat(signal, ms, async () => {
    let failure;
    try {
      data = await load();
    } catch (error) {
      failure = error;
    }
    if (failure?.status === 404) return patch(root, empty("Nothing is here", failure.message));
    patch(root, failure && h("div", { "data-key": "failure" }, notice("bad", data ? "This is out of date" : "This cannot be loaded", failure.message)),
      data !== undefined && show(data));
  });
  return root;
}
