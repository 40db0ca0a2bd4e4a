// Why something is unfinished, and what to do about it. docs/console.md lists the same causes.
import { parse, post, sessionURL, url } from "./api.js";
import { h } from "./dom.js";
import { between, count } from "./format.js";
import { button, confirm, field, skillLink } from "./ui.js";

/** broken lists the versions whose breaker is open on every worker. */
export function diagnose(wait, broken) {
  const name = `${wait.skill} ${wait.version ?? ""}`.trim();
  const agentsJob = wait.on === "agent_worker" || wait.on === "model" || wait.skill === "model_prompt";
  if (agentsJob && wait.workers === 0) {
    return ["bad", "No agent worker is running", "The request is stored, and goes on as soon as you start agent-worker."];
  }
  switch (wait.on) {
    case "agent_worker":
      return ["info", "Waiting for an agent worker", `${count(wait.workers, "worker")} alive, but none has taken it yet. If this lasts, start more.`];
    case "earlier_turn":
      return ["info", "Waiting for an earlier turn", "A session runs one turn at a time. See what that turn waits on, or cancel it."];
    case "model":
      return ["info", "Waiting for the model", "If this lasts, the model is slow, rate-limited or down; the agent worker's log says which."];
    case "approval":
      return ["warn", `Waiting for approval of ${wait.skill}`,
        wait.roles ? `Someone with the role ${wait.roles.join(" or ")}, other than the user, must answer.` : "A person must approve or deny it."];
    case "pending":
      return ["warn", `Waiting for ${wait.skill} to be completed`, "The skill left the call pending. The service behind it must send the result."];
  }
  if (wait.workers === 0) {
    return ["bad", `No skill worker serves ${name}`, "Start a skill-worker with this skill, or roll back to a version that has one."];
  }
  if (broken.includes(`${wait.skill}@${wait.version}`)) {
    return ["bad", `The breaker of ${name} is open`, "It failed repeatedly on every worker. Mend what it calls; the breaker tries again by itself."];
  }
  return ["info", `Waiting for ${name}`, `The call is queued or running, with ${count(wait.workers, "worker")} alive.`];
}

export function waitNotice(wait, story) {
  const [tone, title, advice] = diagnose(wait, story.broken);
  return h(`.notice.${tone}.cause`, { "data-key": wait.call ?? wait.on },
    h(".row", h("strong", title), h("span.dim", `for ${between(wait.since)}`, wait.until && `, ${wait.on === "skill" ? "must start within" : "gives up in"} ${between(null, wait.until)}`)),
    h("p", advice, " ", wait.on === "skill" && wait.skill !== "model_prompt" && skillLink(wait.skill, "See the skill")),
    wait.on === "pending" && h(".actions", button("Complete by hand", () => complete(story, wait))));
}

const complete = (place, wait) => confirm({
  title: `Complete ${wait.skill}`, text: "The turn goes on with this as the call's result.", label: "Complete",
  fields: field("Result", h("textarea.mono", { name: "result", rows: 4 }, '{"status": "ok", "data": {}}')),
}, ({ result }) => post(sessionURL(place) + url`/calls/${wait.call}/complete`, { result: parse(result) }));
