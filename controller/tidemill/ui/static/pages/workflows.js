// The home page: every workflow, and how it is doing.

import { h } from "../lib/dom.js";
import { ago, took } from "../lib/format.js";
import { Reason } from "../lib/reasons.js";
import { here, query, refine, runUrl, workflowUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { code, empty, heading, loaded, more, options, row, search, spacer, stateChip, table } from "../parts/basics.js";
import { badge, icon, mark } from "../parts/icons.js";
import { runBadge, runMark } from "../parts/runs.js";
import { runButton, suspendSwitch } from "../parts/workflow-controls.js";

const STATES = [
  ["failing", "Failing", "Failed"],
  ["running", "Running", "Running"],
  ["asking", "Needs approval", "Approval"],
  ["broken", "Not ready", "NotReady"],
  ["suspended", "Suspended", "Suspended"],
];

function stateChips({ counts, found }) {
  return h("div.chips", {},
    stateChip(undefined, "All", found),
    STATES.filter(([state]) => counts[state] || query().state === state)
      .map(([state, label, look]) => stateChip(state, [mark(look), label], counts[state] ?? 0)));
}

function filter(name, values, leastChoices = 1) {
  const typed = query()[name] ?? "";
  if (!typed && values.length < leastChoices) return null;
  const value = values.find((each) => each.toLowerCase() === typed.toLowerCase()) ?? typed;
  const onchange = (event) => refine({ [name]: event.target.value, limit: null });
  return h("select", { key: name, "aria-label": `Filter by ${name}`, value, onchange },
    h("option", { value: "" }, `Any ${name}`), options([...new Set([...values, value])].filter(Boolean)));
}

function title(workflow, showNamespace) {
  const tag = (text) => h("a.tag", { href: here({ tag: text }), tabindex: -1 }, text);
  const about = [showNamespace && workflow.namespace, workflow.owner, workflow.description].filter(Boolean).join(" · ");
  return [
    h("div.title", {}, h("a.name.clip", { href: workflowUrl(workflow), title: workflow.name, "data-stop": true }, workflow.name), workflow.tags?.slice(0, 4).map(tag)),
    about && h("div.muted.clip.about", { title: about }, about),
  ];
}

function latest({ lastRun: run }) {
  if (!run) return h("span.muted", {}, "No runs yet");
  const when = run.finishedAt ? [ago(run.finishedAt), run.startedAt && ` · took ${took(run)}`] : run.progress && `${run.progress} tasks · ${took(run)}`;
  return [
    h("div.title", {},
      runBadge(run),
      run.failed && h("a.log-link", { href: runUrl(run) }, icon("log"), h("span.clip", {}, `Log of ${run.failed}`))),
    h("div.muted.about", {}, when),
  ];
}

function next(workflow) {
  if (workflow.problem) return h("a", { href: workflowUrl(workflow), title: workflow.problem }, badge("NotReady"));
  if (workflow.suspended) return badge("Suspended");
  if (workflow.nextRunAt) return ago(workflow.nextRunAt);
  const text = workflow.unseen ? "No operator yet" : workflow.reason === Reason.WAITING_FOR_DATASETS ? "On new data" : "—";
  return h("span.muted", { title: workflow.message }, text);
}

function list(data) {
  if (!data.rows.length) {
    return h("div.card", {}, empty("search", "No workflow matches", h("a.button", { href: "/" }, "Clear the filters")));
  }
  const line = (workflow) => {
    const denials = data.denials[workflow.namespace];
    return row(`${workflow.namespace}/${workflow.name}`,
      suspendSwitch(workflow, denials),
      title(workflow, data.namespaces.length > 1),
      h("div.marks", {}, workflow.runs.map((run) => runMark(run, workflow.timezone))),
      latest(workflow),
      h("div.clip.schedule", { title: workflow.schedule }, workflow.schedule ? h("code", {}, workflow.schedule) : h("span.muted", {}, "On request")),
      next(workflow),
      runButton(workflow, denials, "small"));
  };
  const headings = ["On", "Workflow", "Recent runs", "Latest run", "Schedule", "Next run", ""];
  return [h("div.workflows", {}, table(headings, data.rows.map(line))), more(data.rows.length, data.chosen)];
}

export function workflowsPage() {
  const view = live("workflows", {}, query());
  const { data } = view;
  const none = () =>
    h("div.card", {}, empty("flow", "No workflows yet", "Apply one, and it shows here at once.", code("kubectl apply -f my-workflow.yaml")));
  return [
    heading([], "Workflows"),
    data?.total > 0 &&
      h("div.toolbar", {},
        search("Search workflows"), stateChips(data), spacer(),
        h("div.chips", {}, filter("tag", data.tags), filter("owner", data.owners), filter("namespace", data.namespaces, 2))),
    loaded(view, () => (data.total ? list(data) : none())),
  ];
}
