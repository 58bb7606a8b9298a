// How much slower a task has become.

import { h } from "../lib/dom.js";
import { counted, length } from "../lib/format.js";
import { icon } from "./icons.js";

export const slowdown = ({ usual, latest, runs }) =>
  h("span.badge.warn", {}, icon("up"), `Slower: ${length(usual)} to ${length(latest)}${runs > 1 ? `, for ${counted(runs, "run")}` : ""}`);
