// The items of a `forEach` task, with a search and a filter by state.

import { h } from "../lib/dom.js";
import { took } from "../lib/format.js";
import { here, query } from "../lib/router.js";
import { live } from "../lib/server.js";
import { empty, loaded, more, row, search, table } from "./basics.js";
import { badge, mark, stateName } from "./icons.js";
import { taskHere, taskState } from "./task-graph.js";

export function itemsView({ namespace, name }, task) {
  if (!task.count) return empty("dots", "count" in task ? "The list is empty" : "It has no items yet");
  const { find, state, limit } = query();
  const chip = (phase, count) =>
    h("a.chip", { key: phase, href: here({ state: phase, limit: null }), "aria-current": state === phase },
      phase ? [mark(phase), stateName(phase)] : "All", h("b", {}, count.toLocaleString("en")));
  const line = (each) =>
    row(each.index,
      h("a", { href: taskHere(`${task.name}[${each.index}]`) }, `${task.name}[${each.index}]`),
      h("span.value", {}, each.item), badge(taskState(each)), took(each));
  const list = ({ rows, chosen }) =>
    rows.length ? [table(["Instance", "Item", "State", "Took"], rows.map(line)), more(rows.length, chosen)] : empty("search", "No item matches");
  return [
    h("div.log-tools", {},
      search("Search the items", "find"),
      h("div.chips", {}, chip(undefined, task.count), Object.entries(task.counts).map((entry) => chip(...entry)))),
    loaded(live("items", { namespace, name, task: task.name }, { find, state, limit }), list),
  ];
}
