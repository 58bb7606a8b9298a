// One workflow, with a tab for each way to look at it.

import { h } from "../lib/dom.js";
import { ago, logical } from "../lib/format.js";
import { showMessagesFor } from "../lib/messages.js";
import { queryOf, workflowUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { record } from "../parts/acts.js";
import { facts, heading, loaded, tabs, warning } from "../parts/basics.js";
import { noRuns, pager, place } from "../parts/pager.js";
import { runBadge, runTable } from "../parts/runs.js";
import { numbered } from "../parts/source.js";
import { graphView, taskGraph } from "../parts/task-graph.js";
import { runButton, suspendSwitch } from "../parts/workflow-controls.js";
import { workflowNotices } from "../parts/workflow-notices.js";
import { TROUBLES, alertedPage } from "./alerted.js";
import { backfillTab } from "./backfill.js";
import { calendarTab } from "./calendar.js";
import { durationsTab } from "./durations.js";
import { gridTab } from "./grid.js";

const runsTab = (subject, { timezone }) =>
  loaded(live("runs", subject, place()), (page) =>
    page.runs.length ? [warning(page), pager(page), runTable(page.runs.toReversed(), timezone)] : noRuns(page));

const TABS = new Map([
  ["grid", ["Grid", gridTab]],
  ["calendar", ["Calendar", calendarTab]],
  ["graph", ["Graph", (subject) => h("div.stage", {}, taskGraph(graphView(subject)))]],
  ["runs", ["Runs", runsTab]],
  ["durations", ["Durations", durationsTab]],
  ["backfill", ["Backfill", backfillTab]],
  ["yaml", ["YAML", (subject) => loaded(live("yaml", subject), ({ text, marks }) => h("div.stage", {}, numbered(text, text, marks)))]],
]);

export function workflowPage(subject, tab = "grid") {
  if (TROUBLES.has(tab)) return alertedPage(subject, tab);
  if (!TABS.has(tab)) tab = "grid";
  return loaded(live("workflow", subject), (workflow) => {
    showMessagesFor(workflow);
    return [
      heading([["Workflows", "/"], [subject.namespace, `/${queryOf({ namespace: subject.namespace })}`]], workflow.name,
        workflow.tags?.map((tag) => h("a.tag", { href: `/${queryOf({ tag })}` }, tag)),
        h("label.checkbox", {}, suspendSwitch(workflow, workflow.denials), workflow.suspended ? "Suspended" : "Active"),
        runButton(workflow, workflow.denials, "primary")),
      workflow.description && h("p.description", {}, workflow.description),
      facts([
        ["Schedule", workflow.schedule ? h("code", {}, workflow.schedule) : "On request"],
        ["Time zone", workflow.timezone],
        ["Next run", workflow.nextRunAt && !workflow.suspended && [logical(workflow.nextRunAt, workflow.timezone), " · ", ago(workflow.nextRunAt)]],
        ["Latest run", workflow.latest && runBadge(workflow.latest)],
        ["Owner", workflow.owner],
      ]),
      record(workflow.record),
      workflowNotices(subject, workflow),
      tabs("Workflow", tab, [...TABS].map(([id, [label]]) => [id, label, workflowUrl(subject, id !== "grid" && id)])),
      TABS.get(tab)[1](subject, workflow),
    ];
  });
}
