// When each task of a run waited and ran, and which of them decided its end.

import { h } from "../lib/dom.js";
import { counted, fullTime, length, shortTime, took } from "../lib/format.js";
import { query, refine } from "../lib/router.js";
import { live, ofRun } from "../lib/server.js";
import { empty, loaded, spacer } from "./basics.js";
import { FINISHED, mark, stateName, tone } from "./icons.js";
import { stateOf, taskHere, taskState } from "./task-graph.js";

const DATED_FROM_MS = 12 * 3600_000;

/** The bars of one task: its earlier attempts, the time before it began, and its last attempt. */
function barsOf(lane, attempts = []) {
  const ended = lane.finishedAt ? Date.parse(lane.finishedAt) : Date.now();
  const began = lane.startedAt ? Date.parse(lane.startedAt) : ended;
  const earlier = attempts.map(({ number, phase, startedAt, finishedAt }) =>
    ({ from: Date.parse(startedAt), to: Date.parse(finishedAt), look: `earlier ${tone(phase)}`, what: `Attempt ${number}, ${stateName(phase)}` }));
  const ready = Date.parse(lane.readyAt);
  const phase = lane.phase === "Retrying" ? "Failed" : lane.phase;
  return [
    began > ready && { from: ready, to: began, look: "held", what: lane.startedAt ? "Before it began" : stateName(lane.phase) },
    ...earlier,
    (lane.startedAt || lane.finishedAt) &&
      { from: began, to: ended, look: tone(phase), what: `${lane.attempt > 1 ? `Attempt ${lane.attempt}, ` : ""}${stateName(phase)}` },
    lane.phase === "Retrying" && { from: ended, to: Date.now(), look: "held", what: "Waiting to retry" },
  ].filter(Boolean);
}

/** Places moments from 0 to 1. The time before a rerun is left out if it is longer than all the rest. */
function scaleOf(run, bars) {
  const first = bars.reduce((least, bar) => Math.min(least, bar.from), Date.parse(run.startedAt) || Infinity);
  const last = bars.reduce((most, bar) => Math.max(most, bar.to), run.finishedAt ? Date.parse(run.finishedAt) : Date.now());
  const restart = Date.parse(run.restartedAt);
  const rest = bars.reduce((most, bar) => (bar.from < restart - 2000 ? Math.max(most, Math.min(bar.to, restart)) : most), first);
  const cut = restart <= last && restart - rest > Math.max(60_000, (last - first) / 2) ? restart - rest : 0;
  const span = Math.max(4000, last - first - cut);
  return {
    cut,
    restart,
    place: (moment) => (moment - first - Math.min(cut, Math.max(0, moment - rest))) / span,
    moment: (share) => first + share * span + (first + share * span > rest ? cut : 0),
  };
}

function draw(run, { lanes, path }, attempts) {
  if (!lanes.length) return empty("clock", FINISHED.has(run.phase) ? "No task ran" : "No task has been reached");
  const earlier = Map.groupBy(attempts, (attempt) => attempt.task);
  const bars = new Map(lanes.map((lane) => [lane, barsOf(lane, earlier.get(lane.name))]));
  const scale = scaleOf(run, [...bars.values()].flat());
  const percent = (share) => `${100 * share}%`;
  const { task, only } = query();
  const bar = ({ from, to, look, what }) =>
    h("span.bar", {
      class: look,
      title: `${what}: ${fullTime(from)}, for ${length((to - from) / 1000)}`,
      style: { left: percent(scale.place(from)), width: percent(scale.place(to) - scale.place(from)) },
    });
  const row = (lane) =>
    h("a.lane", { key: lane.name, class: lane.critical && "critical", href: taskHere(lane.name), "data-stop": true, "aria-current": lane.name === task?.split("[")[0] },
      h("span.lane-name", { title: lane.critical && "On the critical path" },
        mark(taskState(stateOf(run, lane.name))), h("span.clip", {}, lane.name), lane.attempt > 1 && h("span.muted", {}, `#${lane.attempt}`)),
      h("span.track", {}, bars.get(lane).map(bar), scale.cut > 0 && h("span.cut", { style: { left: percent(scale.place(scale.restart)) } })),
      h("span.lane-time", {}, took(lane)));
  const onchange = (event) => refine({ only: event.target.checked && "critical" });
  const spansDays = scale.moment(1) - scale.moment(0) > DATED_FROM_MS;
  const tick = (moment) => (spansDays ? shortTime(moment).slice(5) : fullTime(moment).slice(11));
  const ticks = [0, 1, 2, 3].map((at) => h("span", {}, tick(scale.moment(at / 4))));
  return [
    h("div.tools", {},
      path.length > 0 && [
        h("span.key.critical", { title: path.join(" → ") }, `Critical path${FINISHED.has(run.phase) ? "" : " so far"}: ${counted(path.length, "task")}`),
        h("label.checkbox", {}, h("input", { key: only, type: "checkbox", checked: Boolean(only), onchange }), "Only these"),
      ],
      spacer(),
      scale.cut > 0 && h("span.key.left-out", {}, `${length(scale.cut / 1000)} before the rerun left out`),
      h("span.key.held", {}, "Queued, starting or between attempts")),
    h("div.lane.axis", {}, h("span", {}, "Task"), h("span.ticks", {}, ticks), h("span.lane-time", {}, "Took")),
    lanes.filter((lane) => !only || !path.length || lane.critical).map(row),
  ];
}

export function timeline(run) {
  const subject = ofRun(run);
  const attempts = live("attempts", subject).data?.attempts ?? [];
  return h("div.card.timeline", {}, loaded(live("timeline", subject), (found) => draw(run, found, attempts)));
}
