// One run: its graph, timeline or changes, and the chosen task.

import { h } from "../lib/dom.js";
import { ago, bareLogical, exactTime, logical, took, triggerName } from "../lib/format.js";
import { showMessagesFor } from "../lib/messages.js";
import { datasetUrl, here, query, runUrl, workflowUrl } from "../lib/router.js";
import { live, ofRun } from "../lib/server.js";
import { record } from "../parts/acts.js";
import { button, facts, heading, loaded, tabs } from "../parts/basics.js";
import { changes } from "../parts/changes.js";
import { FINISHED, badge } from "../parts/icons.js";
import { runNotices, taskLinks } from "../parts/run-notices.js";
import { steerButton } from "../parts/steering.js";
import { graphView, taskGraph } from "../parts/task-graph.js";
import { taskPanel, taskView } from "../parts/task-panel.js";
import { timeline } from "../parts/timeline.js";
import { askToRun } from "../parts/workflow-controls.js";

const VIEWS = new Map([["timeline", ["Timeline", timeline]], ["changes", ["Changes", changes]]]);

function summary(run) {
  const { namespace } = run;
  const params = Object.entries(run.params ?? {}).map(([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`);
  return facts([
    ["Logical date", logical(run.logicalDate, run.timezone)],
    ["Interval", run.intervalStart !== run.intervalEnd && [bareLogical(run.intervalStart, run.timezone), " to ", logical(run.intervalEnd, run.timezone)]],
    ["Trigger", triggerName(run.trigger)],
    ["Datasets", run.datasets.length > 0 && run.datasets.map((name) => h("a.spaced", { href: datasetUrl({ namespace, name }) }, name))],
    ["Started by", run.parent && h("a", { href: runUrl({ namespace, name: run.parent }) }, run.parent)],
    ["Started", exactTime(run.startedAt)],
    ["Took", took(run)],
    ["Tasks", run.progress],
    ["Failed", run.failures.count > 0 && taskLinks(run.failures, "Failed")],
    ["Kept", run.pruned && h("span", { title: "It is no longer in Kubernetes. A rerun or a mark brings it back." }, "In the store")],
    ["Late", ago(run.lateSince)],
    ["Parameters", params.length > 0 && h("div.params", { tabindex: 0 }, params.map((text) => h("code.spaced", {}, text)))],
  ]);
}

export function runPage(subject) {
  const { task, view } = query();
  const graph = !VIEWS.has(view) && graphView(ofRun(subject));
  const chosen = task && taskView(subject, task);
  return loaded(live("run", ofRun(subject)), (run) => {
    showMessagesFor(run);
    const workflow = { namespace: run.namespace, name: run.workflow };
    return [
      heading([["Workflows", "/"], [run.workflow, workflowUrl(workflow)]], run.name,
        badge(run.phase),
        button("New run like this", () => askToRun(workflow, run.name), { symbol: "play", denied: run.denials.run }),
        !FINISHED.has(run.phase) && steerButton(run, "Cancel"),
        ["Failed", "Cancelled"].includes(run.phase) && steerButton(run, "Rerun", { label: "Rerun failed", kind: "primary" })),
      summary(run),
      record(run.record),
      runNotices(run),
      tabs("Run", graph ? "graph" : view, [["graph", "Graph", here({ view: null })], ...[...VIEWS].map(([id, [label]]) => [id, label, here({ view: id })])]),
      h("div.stage", {}, graph ? taskGraph(graph, run) : VIEWS.get(view)[1](run), task && taskPanel(run, task, chosen)),
    ];
  });
}
