// A year of a workflow's results. Two clicks pick a range of days.

import { h } from "../lib/dom.js";
import { numeral, zoneName } from "../lib/format.js";
import { go, here, query, queryOf, refine, workflowUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { button, iconButton, loaded, spacer, warning } from "../parts/basics.js";
import { stateName, tone } from "../parts/icons.js";
import { rerunForm, rerunProgress } from "../parts/range-rerun.js";

const monthName = new Intl.DateTimeFormat("en", { month: "long", year: "numeric", timeZone: "UTC" });
const resultName = (state) => (state === "Missed" ? "Skipped by the schedule" : stateName(state));
const look = (state) => (state === "Missed" ? "missed" : state ? `${tone(state)} ${state.toLowerCase()}` : "");

/** The first click picks a day, and the second makes a range of it. */
function pick(date) {
  const { first, last } = query();
  if (!first || last) return refine({ first: date, last: null });
  const [from, to] = [first, date].sort();
  refine({ first: from, last: to });
}

function results(days) {
  const counts = {};
  for (const day of days) for (const phase in day.counts) counts[phase] = (counts[phase] ?? 0) + day.counts[phase];
  const uncounted = new Set(days.flatMap((day) => day.uncounted ?? []));
  const words = [
    ...Object.entries(counts).map(([phase, count]) => `${numeral(count)} ${phase.toLowerCase()}`),
    ...[...uncounted].map((state) => `${resultName(state).toLowerCase()}${state === "Missed" ? "" : " (runs not kept)"}`),
  ];
  return words.join(", ") || "no runs";
}

function month({ month: name, weekday, days }, today, isPicked) {
  const cell = (day, at) => {
    const title = `${day.date}: ${results([day])}`;
    return h("button.day", {
      key: day.date,
      type: "button",
      class: `${look(day.state)} ${day.uncounted?.includes(day.state) ? "remembered" : ""}`,
      style: { "grid-column": String(1 + ((weekday + at) % 7)) },
      title,
      "aria-label": title,
      "aria-pressed": isPicked(day),
      "aria-current": day.date === today && "date",
      onclick: () => pick(day.date),
    }, at + 1);
  };
  return h("div.month", { key: name },
    h("h3", {}, monthName.format(new Date(`${name}-01`))),
    [..."MTWTFSS"].map((letter) => h("span.weekday", { "aria-hidden": true }, letter)),
    days.map(cell));
}

function legend(days) {
  const states = new Set(days.map((day) => day.state).filter(Boolean));
  return h("div.legend", {},
    [...states].sort().map((state) => h("span", {}, h("span.day", { class: look(state) }, "1"), resultName(state))),
    days.some((day) => day.state !== "Missed" && day.uncounted?.includes(day.state)) &&
      h("span", {}, h("span.day.idle.remembered", {}, "1"), "Runs not kept"));
}

function picked(workflow, year, days, range) {
  if (!range.first) return h("div.card.padded.muted", {}, "Click a day, and then another, to see or rerun their runs.");
  const isInSight = days[0]?.date === range.first && days.at(-1).date === range.last;
  return h("div.card.padded.stack-up.picked", {},
    h("div.title", {},
      h("h2", {}, range.first === range.last ? range.first : `${range.first} to ${range.last}`), spacer(),
      iconButton("cross", "Pick no days", () => refine({ first: null, last: null }))),
    isInSight && h("p", {}, results(days)),
    h("div.toolbar", {},
      h("a.button", { href: workflowUrl(workflow) + queryOf({ to: range.last }) }, "Runs"),
      days.some((day) => day.counts?.Failed) && h("a.button", { href: workflowUrl(workflow) + queryOf({ to: range.last, phase: "Failed" }) }, "Failed runs"),
      year.hasIntervals && h("a.button", { href: workflowUrl(workflow, "backfill") + queryOf({ from: range.first, to: range.last }) }, "Backfill")),
    rerunForm(workflow, range));
}

export function calendarTab(subject, workflow) {
  const { until, first, last = first } = query();
  const isPicked = ({ date }) => first <= date && date <= last;
  // What the cluster knows shows at once, and the store's counts follow.
  const whole = live("calendar", { ...subject, until, stored: "yes" });
  const isCounting = !whole.data && !whole.error;
  return loaded(isCounting ? live("calendar", { ...subject, until }) : whole, (year) => {
    const days = year.months.flatMap((each) => each.days);
    return [
      warning(year),
      h("div.toolbar", {},
        button("Earlier", () => go(here({ until: year.earlier }))),
        button("Later", () => go(here({ until: year.later }))),
        button("Newest", () => go(here({ until: null })), { denied: !until && "These are the newest months" }),
        h("span.muted", { role: "status" }, isCounting ? "Counting stored runs…" : `Logical dates in ${zoneName(workflow.timezone)}`),
        spacer(), legend(days)),
      h("div.with-side", {},
        h("div.card.padded.months", { "aria-busy": isCounting }, year.months.map((each) => month(each, year.today, isPicked))),
        h("div.stack-up.side", {}, rerunProgress(workflow), picked(workflow, year, days.filter(isPicked), { first, last }))),
    ];
  });
}
