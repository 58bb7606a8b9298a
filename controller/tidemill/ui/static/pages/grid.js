// A workflow's runs across, a page at a time, and its tasks down.

import { h } from "../lib/dom.js";
import { length, logicalHeading, secondsOf, shortTime, took, zonedTime } from "../lib/format.js";
import { query, runUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { loaded, more, search, spacer, warning } from "../parts/basics.js";
import { mark, markLink, stateName, tone } from "../parts/icons.js";
import { noRuns, pager, place } from "../parts/pager.js";
import { runMark } from "../parts/runs.js";

const drawn = new WeakMap();

/** At most four characters, as in `90s` or `45m`. */
function brief(seconds) {
  const [unit, size] = [["s", 1], ["m", 60], ["h", 3600]].find(([, each]) => seconds < 100 * each) ?? ["d", 86400];
  return `${Math.max(0, Math.round(seconds / size))}${unit}`;
}

function head(runs, zone) {
  const longest = Math.max(1, ...runs.map(secondsOf));
  const column = (run) =>
    h("th", { key: run.uid ?? run.name, scope: "col" },
      h("div.run-date", {}, zonedTime(run.logicalDate, zone).slice(5)),
      h("div.run-length", { title: `Took ${took(run)}` },
        h("span.bar", { class: tone(run.phase), style: { height: `${(100 * secondsOf(run)) / longest}%` } })),
      runMark(run, zone));
  const years = [...new Set([runs[0], runs.at(-1)].map((run) => shortTime(run.logicalDate, zone).slice(0, 4)))].filter(Boolean);
  const corner = h("th.corner", {},
    h("div", {}, logicalHeading(zone), h("br"), h("b", {}, years.join(" to "))), h("div", {}, `Duration, up to ${length(longest)}`), h("div", {}, "Run"));
  return h("thead", {}, h("tr", {}, corner, runs.map(column), h("td.rest")));
}

function body({ rows, runs }) {
  const cell = (state, at) => {
    const { phase, attempt, progress, task } = state;
    const seconds = state.startedAt && state.finishedAt && secondsOf(state);
    const isTimed = Number.isFinite(seconds);
    const notes = [stateName(phase), isTimed && `took ${length(seconds)}`, progress && `${progress} items`, attempt > 1 && `attempt ${attempt}`];
    const title = `${task} in ${runs[at].name}: ${notes.filter(Boolean).join(", ")}`;
    return h("td", { key: runs[at].uid ?? runs[at].name },
      markLink(phase, runUrl(runs[at], task), title), h("span.cell-time", {}, isTimed && brief(seconds)));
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

export function gridTab(subject, { timezone }) {
  const { q, limit } = query();
  return loaded(live("grid", subject, { q, limit, ...place() }), (grid) => {
    if (!grid.runs.length) return noRuns(grid, "Each run will be a column here, and each task a row.");
    if (!drawn.has(grid)) drawn.set(grid, body(grid));
    return [
      warning(grid),
      h("div.toolbar", {}, search("Search tasks"), pager(grid), spacer(), legend(grid)),
      h("div.card.scrolls", { after: showNewest }, h("table.grid", {}, head(grid.runs, timezone), drawn.get(grid))),
      more(grid.rows.length, grid.chosen),
    ];
  });
}
