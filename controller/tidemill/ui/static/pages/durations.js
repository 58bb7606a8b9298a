// How long runs and tasks have taken.

import { h } from "../lib/dom.js";
import { length, shortTime } from "../lib/format.js";
import { here, query, runUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { empty, loaded, row, spacer, table, warning } from "../parts/basics.js";
import { pager, place } from "../parts/pager.js";
import { mark, stateName, tone } from "../parts/icons.js";

const MOST_MARKED = 60;

function chart({ points, median }, task) {
  const top = Math.max(2, ...points.map((point) => point.seconds));
  const share = (seconds) => `${(100 * seconds) / top}%`;
  const column = (point) => {
    const title = `${shortTime(point.logicalDate)}: ${stateName(point.phase)} after ${length(point.seconds)}`;
    return h("a.column", { key: point.name, href: runUrl(point, task), title, "aria-label": title },
      h("span.bar", { class: tone(point.phase), style: { height: share(point.seconds) } }),
      (points.length <= MOST_MARKED || point.phase !== "Succeeded") && mark(point.phase));
  };
  return h("div.chart", {},
    h("div.scale", {}, [top, top / 2, 0].map((seconds) => h("span", {}, length(seconds)))),
    h("div.plot", {}, points.map(column), h("div.median", { style: { bottom: share(median) } })),
    h("div.dates", {}, [points[0], points.at(-1)].map((point) => h("span", {}, shortTime(point.logicalDate)))));
}

export function durationsTab(subject) {
  const { task } = query();
  return loaded(live("durations", subject, { task, ...place() }), (data) => {
    const line = (each) =>
      row(each.name,
        h("a.name", { href: here({ task: each.name }), "data-stop": true }, each.name),
        length(each.median), length(each.last), length(each.longest));
    return [
      warning(data),
      pager(data),
      h("div.card.padded", {},
        data.points.length
          ? [
              h("div.toolbar", {},
                h("h2", {}, task ?? "Whole runs"), h("span.muted", {}, `median ${length(data.median)} (dashed)`), spacer(),
                task && h("a", { href: here({ task: null }) }, "Show whole runs")),
              chart(data, task),
            ]
          : empty("clock", "Nothing has finished yet")),
      data.tasks.length > 0 && table(["Slowest tasks", "Median", "Latest", "Longest"], data.tasks.map(line)),
    ];
  });
}
