// The items of a `forEach` task, with a search and a filter by state.

import { h } from "../lib/dom.js";
import { took } from "../lib/format.js";
import { query } from "../lib/router.js";
import { live } from "../lib/server.js";
import { empty, loaded, more, row, search, stateChip, table } from "./basics.js";
import { badge, mark, stateName } from "./icons.js";
import { taskHere, taskState } from "./task-graph.js";

export function itemsView({ namespace, name }, task) {
  if (!task.count) return empty("dots", "count" in task ? "The list is empty" : "It has no items yet");
  const { find, state, limit } = query();
  const line = (each) =>
    row(each.index,
      h("a", { href: taskHere(`${task.name}[${each.index}]`) }, `${task.name}[${each.index}]`),
      h("span.value", {}, each.item), badge(taskState(each)), took(each));
  const list = ({ rows, chosen }) =>
    rows.length ? [table(["Instance", "Item", "State", "Took"], rows.map(line)), more(rows.length, chosen)] : empty("search", "No item matches");
  return [
    h("div.log-tools", {},
      search("Search the items", "find"),
      h("div.chips", {},
        stateChip(undefined, "All", task.count),
        Object.entries(task.counts).map(([phase, count]) => stateChip(phase, [mark(phase), stateName(phase)], count)))),
    loaded(live("items", { namespace, name, task: task.name }, { find, state, limit }), list),
  ];
}
