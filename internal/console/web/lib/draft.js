// Turns the fields of the skill form into a manifest.
import { parse } from "./api.js";

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const some = (list) => (list.length ? list : undefined);

function parseField(label, text) {
  try {
    return text ? parse(text) : undefined;
  } catch (error) {
    throw new Error(`${label}: ${error.message}`);
  }
}

/** The values of the fields in each element that matches selector. */
const rows = (form, selector) => [...form.querySelectorAll(selector)].map((row) =>
  Object.fromEntries([...row.querySelectorAll("[name]")].map((input) => [input.name, input.type === "checkbox" ? input.checked : input.value.trim()])));

function inputSchema(parameters) {
  const property = ({ type, about, example }) => ({ type, description: about || undefined,
    examples: example ? [type === "string" ? example : parseField("An input's example", example)] : undefined });
  const properties = Object.fromEntries(parameters.map((p) => [p.parameter, property(p)]));
  if (Object.keys(properties).length < parameters.length) throw new Error("Two inputs have the same name.");
  return { type: "object", properties, required: some(parameters.filter((p) => p.needed).map((p) => p.parameter)) };
}

function request(f) {
  const headers = lines(f.headers).map((line) => {
    if (!line.includes(":")) throw new Error("Headers: write each as Name: value");
    return line.split(/\s*:\s*(.*)/s, 2);
  });
  return { method: f.method, url: f.url, headers: some(headers) && Object.fromEntries(headers), body: parseField("Body", f.body) };
}

const step = (s) => ({ id: s.step, skill: s.skill, arguments: parseField(`The arguments of ${s.step}`, s.arguments), when: s.when || undefined });

export function manifestOf(form) {
  const f = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  const http = f.kind === "http" && request(f);
  return {
    name: f.name,
    version: f.version,
    // Only a workflow can answer from a template. For a request, the wording is advice to the model.
    description: http && f.reply && f.description ? `${f.description}\nWord the reply like this: ${f.reply}` : f.description,
    not_for: f.not_for || undefined,
    triggers: some(lines(f.triggers)),
    side_effects: f.effects,
    input_schema: inputSchema(rows(form, ".parameter").filter((p) => p.parameter)),
    run: http ? { http } : { steps: rows(form, ".step").map(step), reply: f.reply || undefined },
    required_env_vars: some([...new Set(Array.from(JSON.stringify(http).matchAll(/\$\{(\w+)\}/g), (match) => match[1]))]),
    fallback_message: f.fallback || undefined,
  };
}
