// Small pieces that many pages use.

import { h } from "../lib/dom.js";
import { counted, numeral } from "../lib/format.js";
import { sentence } from "../lib/messages.js";
import { here, query, refine } from "../lib/router.js";
import { icon } from "./icons.js";

const MOST_NARROW_COLUMNS = 4;

/** `denied` says why it is disabled. */
export function button(label, onclick, { denied, symbol, kind, ...props } = {}) {
  const own = { type: "button", key: label, class: kind, onclick, disabled: Boolean(denied), title: denied };
  return h("button.button", { ...own, ...props }, symbol && icon(symbol), label);
}

export const iconButton = (symbol, label, onclick) =>
  h("button.button.quiet.square", { type: "button", onclick, title: label, "aria-label": label }, icon(symbol));

export const empty = (symbol, title, ...body) =>
  h("div.empty", {}, icon(symbol), h("h2", {}, title), body.filter(Boolean).map((part) => (part.tag ? part : h("p", {}, part))));

export const notice = (tone, symbol, body, ...actions) =>
  h("div.notice", { class: tone }, icon(symbol), h("div.notice-body", {}, body), actions);

/** What a view says may be missing from it. */
export const warning = (view) => view.warning && notice("warn", "alert", sentence(view.warning));

/** Draws a live view's data, or else says why there is none. */
export function loaded({ data, error, missing }, draw) {
  if (data) return draw(data);
  if (error) return empty(missing ? "search" : "alert", missing ? "Not found" : "This cannot be shown", sentence(error));
  return h("div.loading", { role: "status" }, "Loading…");
}

export function search(label, name = "q", alsoChanges = {}) {
  const oninput = (event) => refine({ [name]: event.target.value, limit: null, ...alsoChanges });
  const props = { type: "search", placeholder: label, "aria-label": label, value: query()[name] ?? "", oninput };
  return h("label.search", {}, icon("search"), h("input", props));
}

export const options = (values) => values.map((value) => h("option", { key: value, value }, value));

export function tabs(label, current, entries) {
  const tab = ([id, text, href]) => h("a", { key: id, href, "aria-current": id === current && "page" }, text);
  return h("nav.tabs", { "aria-label": label }, entries.filter(Boolean).map(tab));
}

export const row = (key, ...cells) => ({ key, cells });

/** On a phone, each row of a table that `stacks` is a block whose cells have labels. */
export function table(headings, rows, { stacks = headings.length > MOST_NARROW_COLUMNS } = {}) {
  const head = h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)));
  const line = ({ key, cells }) => h("tr", { key }, cells.map((cell, at) => h("td", { "data-label": headings[at] }, cell)));
  return h("div.card.scrolls", {},
    h("table.list", { class: stacks && "stacks" }, h("thead", {}, head), h("tbody", {}, rows.map(line))));
}

/** It says how many of `all` a list leaves out. */
export const andMore = (shown, all, noun) => all > shown && h("p.muted", {}, `And ${counted(all - shown, `more ${noun}`)}.`);

/** A link that sets the filter `state`. */
export const stateChip = (state, label, count) =>
  h("a.chip", { key: state, href: here({ state, limit: null }), "aria-current": query().state === state }, label, h("b", {}, numeral(count)));

export function more(shown, all) {
  if (shown >= all) return null;
  const text = `${numeral(shown)} of ${numeral(all)}`;
  return h("div.more", {}, text, button("Show more", () => refine({ limit: shown * 2 })));
}

export function facts(entries) {
  const fact = ([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value));
  return h("dl.facts", {}, entries.filter(([, value]) => value || value === 0).map(fact));
}

export function heading(trail, title, beside, ...actions) {
  document.title = `${title} · Tidemill`;
  const crumbs = trail.map(([text, href]) => h("span.crumb", {}, h("a.clip", { href }, text)));
  return h("div.heading", {}, crumbs, h("h1", {}, title), beside, h("div.actions", {}, actions));
}

export const spacer = () => h("span.spacer");
export const code = (text) => h("pre.code", { tabindex: 0 }, text);
