import { get } from "../lib/api.js";
import { approvalCard } from "../lib/approval.js";
import { h } from "../lib/dom.js";
import { empty, heading, live } from "../lib/ui.js";

export default ({ signal, overview }) => [
  heading("Approvals", "Calls that wait for a person, oldest first. The first answer stands."),
  live(signal, () => get("/admin/approvals"), (open) => [
    open.length === 0 && empty("Nothing waits for approval", "A call to a skill that writes or notifies appears here before it runs."),
    open.map((approval) => approvalCard(approval, overview, true)),
    open.length === overview.max_approvals && h("p.dim", `These are the oldest ${open.length}. Others follow as you answer.`),
  ]),
];
