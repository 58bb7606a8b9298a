// Times, lengths of time and counts as text.

import { h } from "./dom.js";
import { settings } from "./settings.js";

const formats = new Map();

function formatOf(timeZone) {
  if (!formats.has(timeZone)) {
    try {
      formats.set(timeZone, new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" }));
    } catch {
      formats.set(timeZone, null);
    }
  }
  return formats.get(timeZone);
}

/** The name of the zone in which times are shown. A workflow may have a zone that is newer than the browser. */
export const zoneName = (zone) => (formatOf(zone) ? zone : "UTC");

/** `2024-03-05 20:29:00`, by default in the viewer's zone. */
export const fullTime = (moment, zone = settings.zone) => (moment ? formatOf(zoneName(zone)).format(new Date(moment)) : "");
export const shortTime = (moment, zone) => fullTime(moment, zone).slice(0, -3);

const CLOCK_CHANGES_MS = [-3600_000, -1800_000, 1800_000, 3600_000];

/** When the clocks go back an hour comes twice, and only its offset tells which is meant. */
export function zonedTime(moment, zone, format = shortTime) {
  const [text, instant] = [format(moment, zone), Date.parse(moment)];
  if (!moment || zone === "UTC" || !CLOCK_CHANGES_MS.some((by) => format(instant + by, zone) === text)) return text;
  const parts = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" }).formatToParts(instant);
  return `${text} ${parts.at(-1).value.replace("GMT", "") || "+00:00"}`;
}

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

export function length(seconds, parts = 2) {
  seconds = Math.max(0, Math.round(seconds));
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0s";
  return UNITS.slice(first, first + parts)
    .map(([unit, size], at) => [Math.floor((at ? seconds % UNITS[first][1] : seconds) / size), unit])
    .filter(([amount]) => amount)
    .map((part) => part.join(""))
    .join(" ");
}

/** A run counts from its last rerun. A mark restarts it too, and leaves its end as it was. */
export function secondsOf({ startedAt, restartedAt, finishedAt }) {
  const end = finishedAt ? Date.parse(finishedAt) : Date.now();
  const start = Date.parse(restartedAt && (!finishedAt || Date.parse(restartedAt) <= end) ? restartedAt : startedAt);
  return startedAt ? (end - start) / 1000 : 0;
}

export const took = (state) => (state?.startedAt ? length(secondsOf(state)) : "");

export function relative(moment) {
  const seconds = (Date.parse(moment) - Date.now()) / 1000;
  // One unit alone would make 47 hours "1d".
  const text = length(Math.abs(seconds), Math.abs(seconds) < 3600 ? 1 : 2);
  return seconds >= 1 ? `in ${text}` : seconds > -5 ? "just now" : `${text} ago`;
}

const timeElement = (moment, text) =>
  moment && h("time", { datetime: moment, title: `${fullTime(moment)} ${settings.zone}` }, text(moment));

export const exactTime = (moment) => timeElement(moment, fullTime);
export const ago = (moment) => timeElement(moment, relative);

/** A logical date names data, so it is in its workflow's zone for every viewer. */
export const logicalText = (moment, zone) => (moment ? `${zonedTime(moment, zone)} ${zoneName(zone)}` : "");
export const logical = (moment, zone) => timeElement(moment, () => logicalText(moment, zone));
/** For a column under `logicalHeading`. */
export const bareLogical = (moment, zone) => timeElement(moment, () => zonedTime(moment, zone));
export const logicalHeading = (zone) => `Logical date (${zoneName(zone)})`;

export const numeral = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${numeral(number)} ${noun}${number === 1 ? "" : "s"}`;

export const commit = (hash) => h("code", { title: hash }, hash.replace(/^([0-9a-f]{10})[0-9a-f]+/, "$1"));
export const triggerName = (trigger) => (trigger === "dataset_triggered" ? "dataset" : trigger);
