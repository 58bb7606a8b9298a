// Moving through a workflow's whole history, a page of runs at a time.

import { h } from "../lib/dom.js";
import { go, here, query } from "../lib/router.js";
import { button, empty, options, warning } from "./basics.js";

const PHASES = ["Failed", "Cancelled", "Succeeded", "Running", "Queued"];
const NEWEST = { older: null, newer: null, to: null };

/** The part of the address that says which page is shown. */
export function place() {
  const { older, newer, to, phase } = query();
  return { older, newer, to, phase };
}

const isPaged = () => Object.keys(NEWEST).some((key) => query()[key]);

export function pager({ older, newer }) {
  const { phase = "" } = query();
  if (!older && !newer && !isPaged() && !phase) return null;
  const move = (changes) => go(here({ ...NEWEST, ...changes }));
  const onsubmit = (event) => {
    event.preventDefault();
    move({ to: event.target.elements.to.value.trim() });
  };
  const label = "Go to a date";
  return h("form.pager", { onsubmit, "aria-label": "History" },
    button("Older", () => move({ older }), { denied: !older && "There are no older runs" }),
    button("Newer", () => move({ newer }), { denied: !newer && "There are no newer runs" }),
    button("Newest", () => move({}), { denied: !isPaged() && "These are the newest runs" }),
    h("input", { key: query().to ?? "", name: "to", value: query().to, placeholder: `${label}: 2024-03-05`, "aria-label": label, autocomplete: "off" }),
    h("select", { "aria-label": "Filter by state", value: phase, onchange: (event) => move({ to: query().to, phase: event.target.value }) },
      h("option", { value: "" }, "Any state"), options(PHASES)));
}

export function noRuns(page, ...hint) {
  const { phase } = query();
  const nothing = phase ? empty("search", "No such runs") : isPaged() ? empty("search", "No runs that early") : empty("play", "No runs yet", ...hint);
  return [warning(page), pager(page), h("div.card", {}, nothing)];
}
