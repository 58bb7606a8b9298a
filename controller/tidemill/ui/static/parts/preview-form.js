// A form whose button only asks the server what would happen.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { button } from "./basics.js";
import { filled } from "./fields.js";
import { failure } from "./overlays.js";

let latest = {};

/** `fields(faults)` draws the fields. `foresee(values)` gives the server's answer, which goes to `confirm` unless it is an error. */
export function previewForm(props, { verb, fields, foresee, confirm }) {
  async function onsubmit(event) {
    event.preventDefault();
    if (latest.isBusy) return;
    const form = event.target;
    latest = { isBusy: true };
    redraw();
    const values = filled(form);
    const answer = await foresee(values);
    latest = { form, answer };
    if (!answer.error && form.isConnected) confirm(values, answer);
    redraw();
  }
  const answer = latest.form?.isConnected && latest.answer.error ? latest.answer : {};
  return h("form.fields", { ...props, onsubmit, novalidate: true },
    fields(answer.fields ?? {}),
    failure(answer, latest.form),
    button(verb, null, { type: "submit", kind: "primary", "aria-busy": Boolean(latest.isBusy) }));
}
