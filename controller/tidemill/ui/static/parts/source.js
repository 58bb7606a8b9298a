// Text with line numbers, which opens at its first marked line.

import { h } from "../lib/dom.js";

/** Each mark has a `line`, and may have a `tone` and a `message`. Neither numbers nor messages are copied with the text. */
export function numbered(key, text, marks) {
  function after(element) {
    const marked = element.querySelector(".marked.bad") ?? element.querySelector(".marked");
    if (marked && !element.seen) element.scrollTop = marked.offsetTop - element.clientHeight / 4;
    element.seen = true;
  }
  const byLine = Map.groupBy(marks, (mark) => mark.line);
  function one(words, at) {
    const own = byLine.get(at + 1);
    const message = own?.map((mark) => mark.message).filter(Boolean).join("\n");
    return h("div", { class: own && `marked ${own[0].tone ?? ""}`, "data-message": message || null }, words || " ");
  }
  return h("div.source", { key, tabindex: 0, after }, text.replace(/\n$/, "").split("\n").map(one));
}
