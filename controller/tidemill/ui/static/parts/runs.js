// A run as a mark, a badge or a row.

import { h } from "../lib/dom.js";
import { ago, bareLogical, logicalHeading, logicalText, took, triggerName } from "../lib/format.js";
import { runUrl } from "../lib/router.js";
import { row, table } from "./basics.js";
import { badge, markLink, stateName } from "./icons.js";

const runState = (run) => (run.asking ? "Approval" : run.phase);

export const runMark = (run, zone) =>
  markLink(runState(run), runUrl(run), `${run.name}: ${stateName(runState(run))} ${logicalText(run.logicalDate, zone)}`);

/** A run that is `gone` was pruned, and no store has it. */
export const runBadge = (run) => (run.gone ? badge(runState(run)) : h("a", { href: runUrl(run) }, badge(runState(run))));

export function runTable(runs, zone) {
  const line = (run) =>
    row(run.uid ?? run.name,
      h("a.name", { href: runUrl(run), "data-stop": true }, run.name), badge(runState(run)), bareLogical(run.logicalDate, zone),
      triggerName(run.trigger), ago(run.startedAt), took(run), run.progress);
  return table(["Run", "State", logicalHeading(zone), "Trigger", "Started", "Took", "Tasks"], runs.map(line));
}
