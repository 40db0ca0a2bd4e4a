// The parts of a turn that the playground and the session page share.
import { post, sessionURL, url } from "./api.js";
import { approvalCard } from "./approval.js";
import { h } from "./dom.js";
import { between, count, json } from "./format.js";
import { badge, button, code, notice } from "./ui.js";
import { waitNotice } from "./waits.js";

export const finished = (turn) => !["unread", "queued", "running"].includes(turn.status);

/** All of a story's turns, in order. A request may be read and still lie in the inbox for a moment. */
export const turnsOf = (story) => [...story.turns, ...story.unread.filter((u) => !story.turns.some((t) => t.request === u.request))];

export function prompt({ message, parent, skill }) {
  if (message) return message;
  if (!skill) return "A rejected request"; // the journal keeps none of its text
  return parent ? `The task ${skill} ended` : `Run ${skill}`;
}

export const cancelButton = (story, turn) => !finished(turn) && turn.request &&
  button("Cancel", () => post(sessionURL(story) + url`/requests/${turn.request}/cancel`));

export function callStatus(call, story) {
  if (call.result && call.result.status !== "pending") return badge(call.result.error_code ?? "ok", call.result.error_code ? "bad" : "good");
  const wait = [...story.turns, ...story.tasks].flatMap((each) => each.waiting ?? []).find((wait) => wait.call === call.id);
  return badge({ approval: "needs approval", pending: "pending" }[wait?.on] ?? (call.task ? "task" : "running"));
}

export function callDetails(call) {
  const result = call.result;
  return h(".details",
    h("div", h("h3", "Arguments"), code(call.arguments ?? {})),
    h("div", h("h3", "Result", result?.cached && ", cached", result?.attempts > 1 && `, after ${count(result.attempts, "attempt")}`),
      !result ? h("pre.dim", call.progress ?? "None yet") :
      result.error_code ? h("pre", result.message ?? result.error_code, result.suggestion && `\n${result.suggestion}`) :
      result.object ? h("pre", result.preview, `… (${count(result.size, "byte")})`) : code(result.data ?? null)),
    call.verdicts?.map((v) => h("p", badge(v.outcome), v.by && ` by ${v.by}`, v.reason && `: ${v.reason}`)));
}

export const callLine = (call, story) => [
  h("details.call", { "data-key": call.id },
    h("summary", h("b.mono", call.skill), h("span.mono.dim.clip", json(call.arguments ?? {})),
      call.ended && h("small.dim", between(call.sent ?? call.opened, call.ended)), callStatus(call, story)),
    callDetails(call)),
  call.children && h(".children", { "data-key": call.id }, call.children.map((child) => callLine(child, story))),
];

export function waitsOf(waiting, story, overview) {
  return waiting?.map((wait) => {
    const approval = wait.on === "approval" && story.approvals.find((a) => a.call === wait.call);
    return approval ? approvalCard(approval, overview) : waitNotice(wait, story);
  });
}

export const outcome = (turn) => [
  turn.answer && h(".answer", turn.answer),
  !turn.answer && turn.data !== undefined && code(turn.data),
  turn.status === "cancelled" ? h("p.dim", "The request was cancelled.") : turn.error && notice("bad", turn.error.code, turn.error.message),
];

export const taskCard = (task, story, overview) => h(".card.padded.stack", { "data-key": task.call },
  h(".row", h("span", badge("task"), " ", h("b.mono", task.skill), " ", h("span.dim", task.stopping ? "Stopping…" : task.progress)),
    button("Cancel task", () => post(sessionURL(story) + url`/calls/${task.call}/cancel`))),
  waitsOf(task.waiting, story, overview));
