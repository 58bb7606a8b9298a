// How long runs and tasks have taken.

import { h } from "../lib/dom.js";
import { length, logicalText } from "../lib/format.js";
import { here, query, runUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { empty, loaded, more, row, search, spacer, table, warning } from "../parts/basics.js";
import { mark, stateName, tone } from "../parts/icons.js";
import { pager, place } from "../parts/pager.js";
import { slowdown } from "../parts/slowdown.js";

const MOST_MARKED = 60;

function chart({ points, median }, task, zone) {
  const top = Math.max(2, ...points.map((point) => point.seconds));
  const share = (seconds) => `${(100 * seconds) / top}%`;
  const column = (point) => {
    const title = `${logicalText(point.logicalDate, zone)}: ${stateName(point.phase)} after ${length(point.seconds)}`;
    return h("a.column", { key: point.uid ?? point.name, href: runUrl(point, task), title, "aria-label": title },
      h("span.bar", { class: tone(point.phase), style: { height: share(point.seconds) } }),
      (points.length <= MOST_MARKED || point.phase !== "Succeeded") && mark(point.phase));
  };
  return h("div.chart", {},
    h("div.scale", {}, [top, top / 2, 0].map((seconds) => h("span", {}, length(seconds)))),
    h("div.plot", {}, points.map(column), h("div.median", { style: { bottom: share(median) } })),
    h("div.dates", {}, [points[0], points.at(-1)].map((point) => h("span", {}, logicalText(point.logicalDate, zone)))));
}

export function durationsTab(subject, { timezone }) {
  const { task, q, limit } = query();
  return loaded(live("durations", subject, { task, q, limit, ...place() }), (data) => {
    const line = (each) =>
      row(each.name,
        h("a.name", { href: here({ task: each.name }), "data-stop": true }, each.name),
        length(each.median), length(each.last), length(each.longest), each.slower && slowdown(each.slower));
    return [
      warning(data),
      pager(data),
      h("div.card.padded", {},
        data.points.length
          ? [
              h("div.toolbar", {},
                h("h2", {}, task ?? "Whole runs"), h("span.muted", {}, `median ${length(data.median)} (dashed)`), spacer(),
                task && h("a", { href: here({ task: null }) }, "Show whole runs")),
              chart(data, task, timezone),
            ]
          : empty("clock", "Nothing has finished yet")),
      (q || data.chosen > 0) && [
        h("div.toolbar", {}, search("Search tasks"), h("span.muted", {}, "Their successes in these runs. Those that have become slower come first.")),
        table(["Task", "Median", "Latest", "Longest", "Trend"], data.tasks.map(line)),
        more(data.tasks.length, data.chosen),
      ],
    ];
  });
}
