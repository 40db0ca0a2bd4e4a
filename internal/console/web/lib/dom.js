// Every element is made here. A string among the children becomes a text node, so no text is ever read as markup.

const handlers = ["onclick", "onchange", "oninput", "onsubmit", "onkeydown"];
const present = (value) => value !== null && value !== undefined && value !== false;

/** h("a.button", {href}, "text") makes an element. The attributes may be left out. */
export const h = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);
export const svg = (name, ...rest) => build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, rest);

function build(create, name, children) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag || "div");
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (handlers.includes(key)) element[key] = value;
    else if (present(value)) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => children.flat(Infinity).filter((child) => present(child) && child !== "")
  .map((child) => (child instanceof Node ? child : document.createTextNode(child)));

const identity = (node) => node.nodeName + " " + (node.getAttribute?.("data-key") ?? "");

/** Gives parent these children. It reuses what is there, so that focus, selection and open details outlast a refresh. */
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const old = Map.groupBy(parent.childNodes, identity);
  const pairs = wanted.map((node) => [old.get(identity(node))?.shift(), node]);
  for (const unused of [...old.values()].flat()) unused.remove();
  let place = parent.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) update(kept, node);
    if (kept && kept === place) place = place.nextSibling;
    else parent.insertBefore(kept ?? node, place);
  }
}

function update(kept, node) {
  if (kept instanceof Text) {
    if (kept.data !== node.data) kept.data = node.data;
    return;
  }
  for (const name of new Set([...kept.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || value === kept.getAttribute(name)) continue;
    if (value === null) kept.removeAttribute(name);
    else kept.setAttribute(name, value);
  }
  for (const name of handlers) kept[name] = node[name];
  patch(kept, [...node.childNodes]);
}
