import { get, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { empty, heading, live, table } from "../lib/ui.js";
import { healthColumns, ref } from "../lib/versions.js";

function show(all) {
  const shadows = all.filter((v) => v.stage === "shadow");
  if (shadows.length === 0) return empty("Nothing is in shadow", "Give a manifest stage: shadow, or ", h("a", { href: "#/new" }, "make a skill"), ", to try it on real traffic.");
  return table(shadows, ref, {
    Skill: (v) => [h("b", h("a", { href: url`#/shadows/${v.name}/${v.version}` }, v.name)), " ", h("small.dim", v.version)],
    Description: (v) => h(".clip.wide", v.description),
    "Compared with": (v) => all.find((other) => other.name === v.name && other.traffic > 0)?.version ?? h("span.dim", "a new skill"),
    "#Workers": healthColumns["#Workers"],
  });
}

export default ({ signal }) => [
  heading("Shadows", "Skills and versions that are tried on real traffic, unseen by users."),
  live(signal, () => get("/admin/skills"), show, 3000),
];
