// The user's theme and time zone, which the browser remembers.

import { redraw } from "./redraw.js";

const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const zones = [...new Set([localZone, "UTC", ...Intl.supportedValuesOf("timeZone")])];
export const settings = {
  theme: localStorage.getItem("theme") ?? "auto",
  zone: zones.find((zone) => zone === localStorage.getItem("zone")) ?? localZone,
};

export function choose(name, value) {
  localStorage.setItem(name, (settings[name] = value));
  redraw();
}
