import { post, sessionURL, url } from "./api.js";
import { h } from "./dom.js";
import { between, json } from "./format.js";
import { ago, button, confirm, reasonField, sessionLink, toast } from "./ui.js";

/** Every value in a nest of objects, each with its path. */
function leaves(value, path = []) {
  const nested = value && Object.getPrototypeOf(value) === Object.prototype && (path.length === 0 || Object.keys(value).length > 0);
  return nested ? Object.entries(value).flatMap(([name, inner]) => leaves(inner, [...path, name])) : [[path.join("."), value]];
}

/** Escapes control characters and those that reorder text: an approver must read what will be sent. */
const spelled = (text) => text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

const values = (label, object) => leaves(object ?? {})
  .map(([path, value]) => [h("dt", spelled(path), label && h("small", label)), h("dd", spelled(typeof value === "string" ? value : json(value)))]);

/** A call that waits for a person, with what it would do and the buttons to answer. */
export function approvalCard(approval, { operator, keys }, linked) {
  const roles = approval.roles ?? [];
  // With no keys there is nobody to tell apart, so whoever is here may take the role.
  const by = keys ? undefined : { id: operator.id, roles };
  const hindrance = roles.length > 0 && (
    approval.user === operator.id && "You asked for this, so someone else must answer."
    || keys && !roles.some((role) => operator.roles?.includes(role)) && "Your key has none of these roles.");
  const answer = async (action, reason) => {
    await post(sessionURL(approval) + url`/calls/${approval.call}/${action}`, { by, reason });
    toast(`Your answer on ${approval.skill} was sent.`);
  };
  const deny = () => confirm({ title: `Deny ${approval.skill}`, text: "The call does not run.", fields: reasonField(), label: "Deny", style: "danger" },
    ({ reason }) => answer("deny", reason));
  return h("article.notice.warn.approval", { "data-key": approval.call },
    h(".row", h("strong", "Waiting for approval of ", approval.skill), h("span.dim", `expires in ${between(null, approval.expires)}`)),
    h("dl", values("", approval.arguments), values("from a dependency", approval.injected)),
    h(".row", h("span.dim", "Asked ", ago(approval.since), approval.user && ` by ${approval.user}`, linked && [" in ", sessionLink(approval)],
      roles.length > 0 && `; needs the role ${roles.join(" or ")}`),
    hindrance ? h("span", hindrance) : h(".actions", button("Deny", deny), button("Approve", () => answer("approve"), "primary"))));
}
