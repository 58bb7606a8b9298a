// The one dialog and the one passing message.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/messages.js";
import { redraw } from "../lib/redraw.js";
import { button, notice } from "./basics.js";
import { field } from "./fields.js";

const TOAST_MS = 6000;
const NOTE = { name: "note", label: "Note", type: "optional", placeholder: "Why? It is recorded with your name" };
let current = null;
let message = null;
let timer;
let opened = 0;
const pointedOut = new WeakSet();

export function toast(text) {
  message = text;
  clearTimeout(timer);
  if (text) timer = setTimeout(() => toast(null), TOAST_MS);
  redraw();
}

/**
 * `body(faults)` draws the fields. With a `verb` it is an act, and asks for a note too.
 * `submit(note, form)` gives the server's answer; an error keeps the dialog open.
 * `denied()` may say why it cannot be submitted now.
 */
export function openDialog(dialog) {
  current = { ...dialog, key: ++opened, answer: {} };
  redraw();
}

const dismiss = () => document.querySelector("dialog")?.close();

export function failure(answer, form) {
  const { error, fields } = answer;
  function after(element) {
    if (!pointedOut.has(answer)) element.scrollIntoView({ block: "nearest" });
    pointedOut.add(answer);
  }
  const placed = fields && Object.keys(fields).every((name) => form?.elements.namedItem(name));
  return error && !placed && h("div", { role: "alert", after }, notice("bad", "alert", sentence(error)));
}

function dialog(shown) {
  async function onsubmit(event) {
    event.preventDefault();
    if (!shown.verb || shown.busy || shown.denied?.()) return;
    Object.assign(shown, { busy: true, form: event.target });
    redraw();
    Object.assign(shown, { answer: await shown.submit(event.target.elements.note.value, event.target), busy: false });
    if (shown !== current && shown.answer.error) toast(sentence(shown.answer.error));
    if (shown === current && !shown.answer.error) dismiss();
    redraw();
  }
  function after(element) {
    if (!shown.opened) element.showModal();
    shown.opened = true;
  }
  function onclose() {
    if (current === shown) current = null;
    redraw();
  }
  const [kind, faults] = [shown.danger ? "danger" : "primary", shown.answer.fields ?? {}];
  return h("dialog", { key: shown.key, after, onclose, "aria-label": shown.title },
    h("form", { onsubmit, novalidate: true },
      h("h2", {}, shown.title),
      h("div.dialog-body", {}, shown.body(faults), failure(shown.answer, shown.form)),
      shown.verb && field(NOTE, faults),
      h("footer", {},
        button("Close", dismiss),
        shown.verb && button(shown.verb, null, { type: "submit", kind, denied: shown.denied?.(), "aria-busy": Boolean(shown.busy) }))));
}

export const overlays = () => [
  current && dialog(current),
  h("div.toasts", { role: "status" }, message && h("div.toast", {}, message)),
];
