// Form fields. The server says which there are and reads what was typed.

import { h } from "../lib/dom.js";
import { options } from "./basics.js";

const MOST_ROWS = 10;
const pointedOut = new WeakSet();

const fit = (area) => (area.rows = Math.min(MOST_ROWS, area.value.split("\n").length));

/** Enter begins a new line there. */
function submitByKey(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
}

/** `spec` is `{name, label, text, choices, multiline, required, type, hint, placeholder}`. The first refused field comes into view. */
export function field(spec, faults) {
  const { name, label, text, choices, multiline, required, type, hint, placeholder } = spec;
  const fault = Object.hasOwn(faults, name) && faults[name];
  function after(control) {
    if (control.matches("textarea")) fit(control);
    if (!fault || pointedOut.has(faults)) return;
    pointedOut.add(faults);
    control.focus({ preventScroll: true });
    control.parentNode.scrollIntoView({ block: "nearest" });
  }
  const props = { name, value: text, placeholder, required, "aria-invalid": Boolean(fault), spellcheck: "false", autocomplete: "off", after };
  const control = choices?.length
    ? h("select", props, options(choices))
    : multiline ? h("textarea", { ...props, onkeydown: submitByKey, onkeyup: ({ target }) => void fit(target) }) : h("input", props);
  return h("label.field", { key: name },
    h("span.label", {}, label, h("small", {}, [type, required && "required"].filter(Boolean).join(", "))),
    control,
    fault && h("span.fault", { role: "alert" }, `${label}: ${fault}`),
    hint && h("small.hint", {}, hint));
}

export const checkbox = (name, label, checked, onchange) =>
  h("label.checkbox", { key: name }, h("input", { type: "checkbox", name, checked, onchange }), label);

export function paramFields(form, faults) {
  return form.params.map((param) => {
    const hint = [param.description, param.pattern && `Must match ${param.pattern}`].filter(Boolean).join(" · ");
    return field({ ...param, name: `params.${param.name}`, label: param.name, hint }, faults);
  });
}

export const emitField = (form) => form.hasOutlets && checkbox("emit", "Give its datasets an event", true);

export function filled(form) {
  const [params, fields] = [[], []];
  for (const { name, type, checked, value } of form.querySelectorAll("[name]:not([name=note])")) {
    if (name.startsWith("params.")) params.push([name.slice("params.".length), value]);
    else fields.push([name, type === "checkbox" ? checked : value.trim()]);
  }
  return { params: Object.fromEntries(params), fields: Object.fromEntries(fields) };
}
