// A workflow's runs across, a page at a time, and its tasks down.

import { h } from "../lib/dom.js";
import { length, secondsOf, shortTime, took } from "../lib/format.js";
import { query, runUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { loaded, more, search, spacer, warning } from "../parts/basics.js";
import { mark, markLink, stateName, tone } from "../parts/icons.js";
import { noRuns, pager, place } from "../parts/pager.js";
import { runMark } from "../parts/workflow-controls.js";

const drawn = new WeakMap();

function head(runs) {
  const longest = Math.max(1, ...runs.map(secondsOf));
  const column = (run) =>
    h("th", { key: run.uid ?? run.name, scope: "col" },
      h("div.run-date", {}, shortTime(run.logicalDate).slice(5)),
      h("div.run-length", { title: `Took ${took(run)}` },
        h("span.bar", { class: tone(run.phase), style: { height: `${(100 * secondsOf(run)) / longest}%` } })),
      runMark(run));
  const years = [...new Set([runs[0], runs.at(-1)].map((run) => shortTime(run.logicalDate).slice(0, 4)))].filter(Boolean);
  const corner = h("th.corner", {}, h("div", {}, ["Logical date", years.join(" to ")].filter(Boolean).join(", ")), h("div", {}, `Duration, up to ${length(longest)}`), h("div", {}, "Run"));
  return h("thead", {}, h("tr", {}, corner, runs.map(column), h("td.rest")));
}

function body({ rows, runs }) {
  const cell = ({ phase, attempt, progress, task }, at) => {
    const notes = [stateName(phase), progress && `${progress} items`, attempt > 1 && `attempt ${attempt}`];
    const title = `${task} in ${runs[at].name}: ${notes.filter(Boolean).join(", ")}`;
    return h("td", { key: runs[at].uid ?? runs[at].name }, markLink(phase, runUrl(runs[at], task), title));
  };
  const line = ({ name, group, cells }) =>
    h("tr", { key: name },
      h("th", { scope: "row" }, h("div.clip", { title: name }, group && h("span.muted", {}, `${group} / `), name)),
      cells.map(cell), h("td.rest"));
  return h("tbody", {}, rows.map(line));
}

function legend({ rows }) {
  const phases = new Set(rows.flatMap(({ cells }) => cells.map((cell) => cell.phase ?? "Pending")));
  return h("div.legend", {}, [...phases].sort().map((phase) => h("span", {}, mark(phase), stateName(phase))));
}

function showNewest(element) {
  if (!element.seen) element.scrollLeft = element.scrollWidth;
  element.seen = true;
}

export function gridTab(subject) {
  const { q, limit } = query();
  return loaded(live("grid", subject, { q, limit, ...place() }), (grid) => {
    if (!grid.runs.length) return noRuns(grid, "Each run will be a column here, and each task a row.");
    if (!drawn.has(grid)) drawn.set(grid, body(grid));
    return [
      warning(grid),
      h("div.toolbar", {}, search("Search tasks"), pager(grid), spacer(), legend(grid)),
      h("div.card.scrolls", { after: showNewest }, h("table.grid", {}, head(grid.runs), drawn.get(grid))),
      more(grid.rows.length, grid.chosen),
    ];
  });
}
