// Describes elements, and changes the page only where it differs, so that focus, selection and scroll survive.
// A string always becomes a text node: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const FIELDS = new Set(["input", "select", "textarea"]);

/**
 * `h("a.big", {href}, "text", child)`. Special props: `key`, `style`, `on…`, and `after(element)` for each draw.
 * A field shows its `value` or `checked`, except for an edit that no `oninput` or `onchange` has taken up.
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  props = { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") || null };
  return { tag, props, children: nodes(children) };
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child.tag && Array.isArray(child.children) ? child : { tag: "#text", text: String(child) }));
}

export function render(root, ...children) {
  const [hooks, focused] = [[], document.activeElement];
  patchChildren(root, nodes(children), hooks);
  // An element that moves loses the focus.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  for (const hook of hooks) hook();
}

const identity = (node) => `${node.tag} ${node.props?.key ?? node.props?.class?.split(" ")[0] ?? ""}`;

function patchChildren(parent, wanted, hooks) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), (element) => element.identity);
  const elements = wanted.map((node) => spare.get(identity(node))?.pop() ?? create(node, parent));
  for (const unused of spare.values()) for (const element of unused) element.remove();
  let next = parent.firstChild;
  elements.forEach((element, at) => {
    patch(element, wanted[at], hooks);
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  });
}

function create(node, parent) {
  const element =
    node.tag === "#text"
      ? document.createTextNode("")
      : node.tag === "svg" || parent.namespaceURI === SVG
        ? document.createElementNS(SVG, node.tag)
        : document.createElement(node.tag);
  element.identity = identity(node);
  return element;
}

function patch(element, node, hooks) {
  const before = element.drawn;
  if (before === node) return;
  element.drawn = node;
  if (node.tag === "#text") {
    if (before?.text !== node.text) element.data = node.text;
    return;
  }
  patchChildren(element, node.children, hooks);
  const old = before?.props ?? {};
  for (const name in { ...old, ...node.props }) {
    if (FIELDS.has(node.tag) && (name === "value" || name === "checked")) fill(element, name, node.props[name], old[name]);
    else if (old[name] !== node.props[name]) set(element, name, node.props[name], old[name]);
  }
  if (node.props.after) hooks.push(() => node.props.after(element));
}

/** Compares with what the field shows, which the user or a change of its options may have altered since the last draw. */
function fill(field, name, value, old) {
  if (field.isEdited || (value == null && old == null)) return;
  const wanted = name === "checked" ? Boolean(value) : String(value ?? "");
  if (field[name] !== wanted) field[name] = wanted;
}

addEventListener("input", ({ target }) => (target.isEdited = !target.oninput), true);
addEventListener("change", ({ target }) => (target.isEdited = !target.oninput && !target.onchange), true);

function set(element, name, value, old) {
  if (name === "key" || name === "after") return;
  if (name.startsWith("on")) element[name] = value || null;
  else if (name === "style") for (const property in { ...old, ...value }) element.style.setProperty(property, value?.[property] ?? "");
  else if (name.startsWith("aria-") && typeof value === "boolean") element.setAttribute(name, value);
  else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}
