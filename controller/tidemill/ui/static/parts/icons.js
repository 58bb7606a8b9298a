// Every state has a shape of its own, so that none is told by colour alone.

import { h } from "../lib/dom.js";

const PATHS = {
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4.5 4.5l7 7m0-7l-7 7",
  spin: "M8 3a5 5 0 1 1-5 5",
  dots: "M3.5 8h.1M8 8h.1m4.4 0h.1",
  clock: "M8 2.5a5.5 5.5 0 1 0 .01 0M8 5v3l2 1.5",
  retry: "M13 8a5 5 0 1 1-2-4M11.5 1.5v3h-3",
  skip: "M3.5 4.5l3.5 3.5-3.5 3.5M9 4.5l3.5 3.5-3.5 3.5",
  blocked: "M2.5 8h7M7 5l3 3-3 3m6-7v8",
  stop: "M4.5 4.5h7v7h-7z",
  up: "M8 12.5v-9m-4 4l4-4 4 4",
  dash: "M6 8h4",
  alert: "M8 3.5v5.5m0 3.4v.1",
  play: "M5 3.5v9l7.5-4.5z",
  pause: "M5.5 4v8m5-8v8",
  data: "M3 4c0-2.4 10-2.4 10 0s-10 2.4-10 0v8c0 2.4 10 2.4 10 0v-8M3 8c0 2.4 10 2.4 10 0",
  flow: "M2 2.5h4.5v4h-4.5zM9.5 9.5h4.5v4h-4.5zM4.2 6.5v5h5.3",
  log: "M3 4h10M3 8h10M3 12h6",
  widen: "M9.5 3h3.5v3.5M6.5 13h-3.5v-3.5M13 3l-4 4M3 13l4-4",
  download: "M8 2.5v8m-3.5-3.5l3.5 3.5 3.5-3.5M3 13.5h10",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  person: "M8 2.5a2.5 2.5 0 1 0 .01 0M3 13.5c1-4.5 9-4.5 10 0",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0M10.5 10.5l3 3",
};

const STATES = {
  Failed: ["cross", "bad"],
  Stuck: ["alert", "warn", "Cannot start"],
  Running: ["spin", "busy"],
  Starting: ["up", "busy"],
  Retrying: ["retry", "warn"],
  Waiting: ["clock", "wait"],
  Deferred: ["pause", "wait"],
  Queued: ["dots", "idle"],
  UpstreamFailed: ["blocked", "warn", "Upstream failed"],
  Cancelled: ["stop", "idle"],
  Pending: ["dash", "none", "Not reached"],
  Succeeded: ["check", "good"],
  Skipped: ["skip", "idle"],
  Fresh: ["check", "good"],
  Stale: ["alert", "warn"],
  Updated: ["check", "idle"],
  Empty: ["dash", "idle", "No events"],
  Ready: ["check", "good"],
  NotReady: ["alert", "bad", "Not ready"],
  Suspended: ["pause", "idle"],
  Approval: ["person", "wait", "Needs approval"],
};

export const FINISHED = new Set(["Succeeded", "Failed", "Skipped", "UpstreamFailed", "Cancelled"]);

export const icon = (name) =>
  h(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));

const look = (state) => STATES[state ?? "Pending"] ?? ["clock", "wait"];
export const tone = (state) => look(state)[1];
export const stateName = (state) => look(state)[2] ?? state;

/** The state that stands for several: the first of them in STATES. */
export const leading = (states) => Object.keys(STATES).find((state) => states.includes(state));

export const mark = (state) =>
  h("span.mark", { class: tone(state), role: "img", "aria-label": stateName(state) }, icon(look(state)[0]));

export const markLink = (state, href, title) =>
  h("a.mark", { class: tone(state), href, title, "aria-label": title }, icon(look(state)[0]));

export const badge = (state) => h("span.badge", { class: tone(state) }, icon(look(state)[0]), stateName(state));
