// How a skill version is shown and steered.
import { post, url } from "./api.js";
import { bar } from "./chart.js";
import { h } from "./dom.js";
import { duration, number, percent } from "./format.js";
import { badge, button, confirm, field, reasonField, select, toast } from "./ui.js";

export const ref = (v) => `${v.name} ${v.version}`;

export function stage(v) {
  if (v.stage !== "live") return badge(v.stage);
  if (v.rolled_back) return badge("rolled back");
  return v.traffic > 0 && v.traffic < 100 ? badge(v.auto ? "live, stepping up" : "live, shared", "warn") : badge(v.traffic > 0 ? "live" : "standby");
}

export const healthColumns = {
  Stage: stage,
  Traffic: (v) => h(".traffic", bar(0, v.traffic / 100, "info"), percent(v.traffic / 100)),
  "#Workers": (v) => v.workers || badge("none", v.traffic > 0 ? "bad" : "plain"),
  "#Queued": (v) => v.load.queued ? badge(number(v.load.queued), "warn") : 0,
  "#Running": (v) => number(v.load.running),
  "#Breaker": (v) => v.load.open_breakers ? badge(`open on ${v.load.open_breakers} of ${v.workers}`, "bad") : h("span.dim", v.workers ? "closed" : "–"),
  "#Calls": (v) => number(v.stats.calls),
  "#Errors": (v) => v.stats.calls ? h(v.stats.error_rate >= 0.05 ? "b.problem" : "span", percent(v.stats.error_rate)) : "–",
  "#p95": (v) => v.stats.calls ? duration(v.stats.latency.p95_ms) : "–",
};

/** A button that asks, and then changes the rollout of v, or with no version of the whole skill. */
export function control(v, label, action, text, { style, fields, setting } = {}) {
  const title = `${label}: ${v.version ? ref(v) : v.name}`;
  return button(label, () => confirm({ title, text, label, style, fields: [fields?.(), reasonField()] }, async (form) => {
    const change = await post(url`/admin/skills/${v.name}/${action}`, { version: v.version, reason: form.reason, ...setting?.(form) });
    toast(`${v.name}: ${change.action}`);
  }), style);
}

const share = (label, value) => () => field(label, h("input", { name: "share", type: "number", min: 0, max: 100, step: "any", value, required: true }));

export const promote = (v) => control(v, "Promote", "promote", "It gets all of the skill's traffic from now on.", { style: "primary" });

export const canary = (v) => control(v, "Set traffic", "rollout", "It goes live for a share of sessions, and back to 0% by itself if it fails clearly more than the stable version.", {
  fields: () => [field("How", select({ name: "how" }, [["fixed", "Stay at the share below"], ["auto", "Step through 1, 10, 50 and 100% while it is healthy"]])),
    share("Percent of sessions", v.traffic > 0 && v.traffic < 100 ? v.traffic : 10)()],
  setting: (form) => form.how === "auto" ? { auto: {} } : { traffic: Number(form.share) },
});

export const sample = (v) => control(v, "Set sample", "rollout", "A lower share spends fewer tokens on side requests.",
  { fields: share("Percent of turns or calls to shadow", v.sample), setting: (form) => ({ sample: Number(form.share) }) });

export function controls(v) {
  if (v.stage === "disabled") return control(v, "Enable", "enable", "It goes back to the stage that it had.");
  return [
    v.traffic < 100 && [promote(v), canary(v)],
    v.traffic > 0 && control(v, "Roll back", "rollback", "It goes to 0%, and the next live version takes its traffic."),
    v.stage === "live" && control(v, "Put in shadow", "rollout", "It stops serving users.", { setting: () => ({ stage: "shadow" }) }),
    control(v, "Disable", "disable", "Calls that have not started do not run.", { style: "danger" }),
  ];
}
