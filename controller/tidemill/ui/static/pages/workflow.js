// One workflow, with a tab for each way to look at it.

import { h } from "../lib/dom.js";
import { ago, bareLogical, logicalHeading, sentence, time, took, triggerName } from "../lib/format.js";
import { Reason } from "../lib/reasons.js";
import { queryOf, runUrl, workflowUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { record } from "../parts/acts.js";
import { facts, heading, loaded, notice, row, spacer, table, tabs, warning } from "../parts/basics.js";
import { badge } from "../parts/icons.js";
import { noRuns, pager, place } from "../parts/pager.js";
import { numbered } from "../parts/source.js";
import { graphView, taskGraph } from "../parts/task-graph.js";
import { causes, cures, operatorNotice } from "../parts/why.js";
import { runButton, runState, suspendSwitch } from "../parts/workflow-controls.js";
import { TROUBLES, alertedPage } from "./alerted.js";
import { backfillTab } from "./backfill.js";
import { calendarTab } from "./calendar.js";
import { durationsTab } from "./durations.js";
import { gridTab } from "./grid.js";

function runsTab(subject, { timezone }) {
  const line = (run) =>
    row(run.uid ?? run.name,
      h("a.name", { href: runUrl(run), "data-stop": true }, run.name), badge(runState(run)), bareLogical(run.logicalDate, timezone),
      triggerName(run.trigger), ago(run.startedAt), took(run), run.progress);
  return loaded(live("runs", subject, place()), (page) => {
    if (!page.runs.length) return noRuns(page);
    const headings = ["Run", "State", logicalHeading(timezone), "Trigger", "Started", "Took", "Tasks"];
    return [warning(page), pager(page), table(headings, page.runs.toReversed().map(line))];
  });
}

const TABS = new Map([
  ["grid", ["Grid", gridTab]],
  ["calendar", ["Calendar", calendarTab]],
  ["graph", ["Graph", (subject) => h("div.stage", {}, taskGraph(graphView(subject)))]],
  ["runs", ["Runs", runsTab]],
  ["durations", ["Durations", durationsTab]],
  ["backfill", ["Backfill", backfillTab]],
  ["yaml", ["YAML", (subject) => loaded(live("yaml", subject), ({ text, marks }) => h("div.stage", {}, numbered(text, text, marks)))]],
]);

function hold(subject, { problem, unseen, message, reason }) {
  if (problem) {
    const cure = reason === Reason.INVALID ? h("a", { href: workflowUrl(subject, "yaml") }, "Show it in the YAML") : cures(live("why", subject).data ?? {});
    return notice("bad", "alert", [h("b", {}, "Not ready, so no runs start"), h("div.message", {}, problem), cure]);
  }
  if (unseen) return notice("warn", "alert", "No operator has seen this workflow. Does one watch this namespace?");
  if (reason === Reason.SUSPENDED) return notice("idle", "pause", "Suspended: no scheduled runs start. You can still start one by hand.");
  if (!reason) return null;
  const own = live("why", subject).data ?? { causes: [] };
  const why = own.causes.filter((cause) => cause.kind !== "run" && cause.state !== "Down");
  const text = sentence(message || reason);
  return notice("idle", "clock", [why.length ? h("details", {}, h("summary", {}, text), causes(why, subject.namespace)) : text, cures(own)]);
}

export function workflowPage(subject, tab = "grid") {
  if (TROUBLES.has(tab)) return alertedPage(subject, tab);
  if (!TABS.has(tab)) tab = "grid";
  return loaded(live("workflow", subject), (workflow) => {
    const last = workflow.latest;
    return [
      heading([["Workflows", "/"], [subject.namespace, `/${queryOf({ namespace: subject.namespace })}`]], workflow.name,
        workflow.tags?.map((tag) => h("a.tag", { href: `/${queryOf({ tag })}` }, tag)),
        spacer(),
        h("label.checkbox", {}, suspendSwitch(workflow, workflow.denials), workflow.suspended ? "Suspended" : "Active"),
        runButton(workflow, workflow.denials, "primary")),
      workflow.description && h("p.description", {}, workflow.description),
      facts([
        ["Schedule", workflow.schedule ? h("code", {}, workflow.schedule) : "On request"],
        ["Its time zone", workflow.timezone],
        ["Next run", workflow.nextRunAt && !workflow.suspended && [time(workflow.nextRunAt), " · ", ago(workflow.nextRunAt)]],
        ["Latest run", last && (last.gone ? badge(runState(last)) : h("a", { href: runUrl(last) }, badge(runState(last))))],
        ["Owner", workflow.owner],
      ]),
      record(workflow.record),
      !workflow.unseen && operatorNotice(subject),
      hold(subject, workflow),
      tabs("Workflow", tab, [...TABS].map(([id, [label]]) => [id, label, workflowUrl(subject, id !== "grid" && id)])),
      TABS.get(tab)[1](subject, workflow),
    ];
  });
}
