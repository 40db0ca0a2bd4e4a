import { get, post, remove, url } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { manifestOf } from "../lib/draft.js";
import { acting, ago, badge, button, code, confirm, field, heading, live, notice, section, select, skillLink, table, toast } from "../lib/ui.js";

const input = (name, placeholder, more) => h("input", { name, placeholder, autocomplete: "off", ...more });
const area = (name, placeholder) => h("textarea", { name, placeholder, rows: 2 });
const group = (title, ...fields) => h("fieldset.card.padded.stack", h("legend", title), fields);

export default function create({ signal }) {
  const verdict = h(".stack", { role: "status" }, h("p.dim", "The skill is checked as you type."));
  const preview = h("div"), allowed = h("small.dim"), skills = h("datalist", { id: "skills" });
  get("/admin/skills").then((all) => patch(skills, [...new Set(all.map((v) => v.name))].map((value) => h("option", { value }))), () => {}); // only suggestions

  let edits = 0, timer;
  async function check() {
    const edit = edits;
    let review;
    try {
      const manifest = manifestOf(form);
      patch(preview, code(manifest));
      review = await post("/admin/made/lint", manifest);
    } catch (error) {
      review = { errors: [error.message], warnings: [] };
    }
    if (edit === edits) {
      patch(verdict, review.errors.length === 0 && notice("good", "Ready for shadow", "No user sees it until you promote it."),
        review.errors.map((text) => h("p.notice.bad", text)), review.warnings.map((text) => h("p.notice.warn", text)));
    }
    return review.errors.length === 0;
  }
  function edited() {
    edits++;
    request.hidden = !(workflow.hidden = form.elements.kind.value === "http");
    clearTimeout(timer);
    timer = setTimeout(check, 400);
  }
  const submit = acting(async () => {
    if (!(await check())) return;
    const made = await post("/admin/made", manifestOf(form));
    toast(made.served ? `${made.name} is in shadow.` : `${made.name} is stored, but not served yet; see the gateway's log.`, made.served ? "good" : "bad");
    location.hash = url`#/shadows/${made.name}/${made.version}`;
  });

  /** Rows of fields that can be added and removed. */
  function rows(kind, label, fields) {
    const list = h(".stack");
    const add = () => {
      const row = h(`.fields.${kind}`, fields(), button("Remove", () => (row.remove(), edited())));
      list.append(row);
      return row;
    };
    add();
    return [list, h(".actions", button(label, () => add().querySelector("input").focus()))];
  }

  const request = h(".stack",
    h(".fields", field("Method", select({ name: "method" }, ["GET", "POST", "PUT", "PATCH", "DELETE"])),
      field("URL", input("url", "https://api.example.com/stock/{arguments.sku}"))), allowed,
    h(".pair", field("Headers", area("headers", "Authorization: Bearer ${SHOP_KEY}")), field("Body, as JSON", area("body", "The inputs, if left empty"))));
  const workflow = h(".stack", { hidden: true }, skills, rows("step", "Add a step", () => [
    field("Step", input("step", "order")), field("Skill", input("skill", "lookup_order", { list: "skills" })),
    field("Arguments, as JSON", input("arguments", '{"id": "{arguments.id}"}')), field("Only when", input("when", "always"))]));
  const form = h("form.maker", { oninput: edited, onsubmit: submit },
    h(".stack",
      group("When it is used",
        h(".fields", field("Name", input("name", "check_stock", { autofocus: true })), field("Version", input("version", "", { value: "1.0.0" }))),
        field("Description", area("description", "Tell the customer whether a product is in stock."), "The model chooses the skill by this."),
        h(".pair", field("Triggers, one a line", area("triggers", "Is the blue kettle in stock?")), field("Not for", area("not_for", "Delivery dates.")))),
      group("Inputs", rows("parameter", "Add an input", () => [
        field("Name", input("parameter", "sku")), field("Type", select({ name: "type" }, ["string", "integer", "number", "boolean"])),
        field("Description", input("about", "The product's number")), field("Example", input("example", "K-200")),
        field("Required", h("input", { name: "needed", type: "checkbox", checked: true }))])),
      group("Action",
        h(".pair", field("Kind", select({ name: "kind" }, [["http", "An HTTP request"], ["steps", "Steps that call other skills"]])),
          field("Effects", select({ name: "effects" }, [["write", "Changes something: needs approval"], ["notify", "Notifies someone: needs approval"], ["no_op", "Only reads: runs in shadow too"]]))),
        request, workflow),
      group("Reply",
        field("Wording", area("reply", ""), "Steps answer with exactly this, filling in {arguments.x} and {steps.ID.x}. For a request, the model is asked to follow it."),
        field("If it is unavailable", input("fallback", "Stock cannot be checked at the moment.")))),
    h("aside.card.padded.stack", h("h2", "Check"), verdict, h("button.primary", "Start in shadow"), h("details", h("summary", "Manifest"), preview)));

  const made = live(signal, () => get("/admin/made"), ({ policy, skills }) => {
    patch(allowed, `Hosts: ${policy.origins?.join(", ") ?? "none; list them with --console-host"}. Variables: ${policy.variables?.join(", ") ?? "none; list them with --console-env"}.`);
    return skills.length > 0 && section("Made in the console", madeTable(skills));
  }, 10_000);
  return [heading("New skill", "It starts in shadow: tried on real traffic, and unseen by users until you promote it."), form, made];
}

function madeTable(skills) {
  const forget = ({ name, version }) => confirm({ title: `Delete ${name} ${version}`, text: "It is retired and removed. This cannot be undone.", label: "Delete", style: "danger" },
    () => remove(url`/admin/made/${name}/${version}`));
  return table(skills, (s) => s.at, {
    Skill: ({ manifest }) => [h("b", skillLink(manifest.name)), " ", h("small.dim", manifest.version)],
    Manifest: ({ manifest }) => h("details", h("summary", manifest.run.http ? "http" : "steps"), code(manifest)),
    Status: (s) => s.refusal ? [badge("not served", "bad"), " ", s.refusal] : badge("allowed", "good"),
    Made: (s) => [ago(s.at), ` by ${s.by}`],
    "#": (s) => button("Delete", () => forget(s.manifest), "danger"),
  });
}
