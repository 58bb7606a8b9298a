// One task of a run, beside the graph.

import { h } from "../lib/dom.js";
import { ago, counted, exactTime, sentence, took } from "../lib/format.js";
import { Reason } from "../lib/reasons.js";
import { datasetUrl, go, here, query, refine, runUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { code, empty, facts, iconButton, loaded, notice, row, spacer, table, tabs } from "./basics.js";
import { FINISHED, badge, mark, tone } from "./icons.js";
import { logView } from "./log.js";
import { filesView, sourceView } from "./project.js";
import { steerButton } from "./steering.js";
import { taskHere, taskState } from "./task-graph.js";
import { causes } from "./why.js";

function actions(run, task) {
  const steer = (action, kind = "") => steerButton(run, action, { task: task.name, kind: `small ${kind}` });
  if (task.reason === Reason.APPROVAL) return [steer("Approve", "primary"), steer("Reject")];
  return [
    FINISHED.has(task.phase) && steer("Rerun"),
    task.phase !== "Succeeded" && steer("MarkSucceeded"),
    task.phase !== "Failed" && steer("MarkFailed"),
  ];
}

function explanation(run, task) {
  const { namespace, name } = run;
  const isHeld = !["Running", "Succeeded", "Failed"].includes(task.phase);
  const why = isHeld && live("why", { of: "run", namespace, name, task: task.name }).data?.causes[0];
  const own = why?.kind === "task" ? why : { causes: why ? [why] : [] };
  const message = task.message ?? own.message;
  if (!message && !own.causes.length) return null;
  // The rest of a failure's message is the end of its log, which matters only once the log is gone.
  const isRepeated = task.attempts.at(-1)?.pod && ["Failed", "Retrying"].includes(task.phase);
  const shown = isRepeated ? message?.split("\n")[0].replace(/:$/, "") : message;
  if (shown === `exit code ${task.exitCode}` && !own.causes.length) return null;
  const text = shown && h("div.message", {}, sentence(shown));
  return notice(tone(task.phase), task.phase === "Failed" ? "alert" : "clock", [text, causes(own.causes, namespace, name)]);
}

const pairs = (values) => table(["Variable", "Value"], Object.entries(values).map(([name, value]) => row(name, h("code", {}, name), h("span.value", {}, value))));

function command(attempt) {
  if (!attempt?.pod) return empty("log", "The command is not known", "This attempt has no pod, and the store has no record of one. The Definition tab has its template.");
  if (!attempt.values) return empty("log", "The command is not known", "This attempt ran on a worker, before a rerun. The Definition tab has its template.");
  return [
    code(attempt.command || "(the image's own command)"),
    Object.keys(attempt.values).length > 0 && pairs(attempt.values),
    facts([["Image", attempt.image], ["Pod", attempt.pod], ["Node", attempt.node]]),
    h("details", {}, h("summary", {}, "Environment"), pairs(attempt.env)),
  ];
}

function attempts(task) {
  const line = (each) =>
    row(each.number,
      h("a", { href: here({ attempt: each.number, show: null }) }, `Attempt ${each.number}`),
      each.phase ? badge(each.phase) : h("span.muted", {}, "Not known"),
      exactTime(each.startedAt), took(each), each.exitCode);
  return table(["Log", "State", "Started", "Took", "Exit code"], task.attempts.map(line));
}

function items(task) {
  if (!task.instances.length) return empty("dots", "count" in task ? "The list is empty" : "It has no items yet");
  const line = (each) =>
    row(each.index,
      h("a", { href: taskHere(`${task.name}[${each.index}]`) }, `${task.name}[${each.index}]`),
      h("span.value", {}, each.item), badge(taskState(each)), took(each));
  const rest = task.count - task.instances.length;
  return [
    table(["Instance", "Item", "State", "Took"], task.instances.map(line)),
    rest > 0 && h("p.muted", {}, `${counted(rest, "more item")}. Failed and unfinished ones are listed first.`),
  ];
}

function attemptPicker(task, chosen) {
  const link = ({ number, phase }) => {
    const href = here({ attempt: number === task.attempt ? null : number });
    return h("a.chip", { key: number, href, "aria-current": number === chosen?.number }, mark(phase), `Attempt ${number}`);
  };
  return task.attempts.length > 1 && h("div.chips", {}, task.attempts.slice(-4).map(link));
}

function content(run, task) {
  const attempt = task.attempts.find((each) => String(each.number) === query().attempt) ?? task.attempts.at(-1);
  const noLog = () => empty("log", "No log", FINISHED.has(task.phase) ? "The task never ran." : "The task has not started.");
  const views = [
    task.instances && ["items", "Items", () => items(task)],
    task.hasLog && ["log", "Log", () => (attempt ? logView(run, task.name, attempt.number, attemptPicker(task, attempt)) : noLog())],
    task.hasLog && ["command", "Command", () => [attemptPicker(task, attempt), command(attempt)]],
    (task.hasLog || task.output !== null) && ["output", "Output", () => (task.output === null ? empty("data", "No output", "A task that succeeds hands on what it wrote to $TIDEMILL_OUTPUT.") : code(task.output))],
    task.hasFiles && ["files", "Files", () => filesView(run, task)],
    task.hasSource && ["source", "Source", () => sourceView(run, task)],
    task.attempts.length > 0 && ["attempts", "Attempts", () => attempts(task)],
    task.definition && ["definition", "Definition", () => code(task.definition)],
  ].filter(Boolean);
  const [shown, , draw] = views.find(([id]) => id === query().show) ?? views[0];
  return [
    tabs("Task", shown, views.map(([id, label]) => [id, label, here({ show: id, find: null, path: null })])),
    h("div.panel-body", { key: shown }, draw()),
  ];
}

function summary(run, task) {
  const { namespace } = run;
  return facts([
    ["Started", exactTime(task.startedAt)],
    ["Took", took(task)],
    ["Items", task.progress],
    ["Exit code", task.exitCode],
    ["Next attempt", ago(task.retryAt)],
    ["Next check", ago(task.nextCheckAt)],
    ["Commit", task.commit && h("code", { title: task.commit }, task.commit.replace(/^([0-9a-f]{10})[0-9a-f]+/, "$1"))],
    ["Item of", task.parent && h("a", { href: taskHere(task.parent) }, task.parent)],
    ["Its run", task.childRun && h("a", { href: runUrl({ namespace, name: task.childRun }) }, task.childRun)],
    ["Updates", task.outlets?.map((name) => h("a.spaced", { href: datasetUrl({ namespace, name }) }, name))],
  ]);
}

export const taskView = ({ namespace, name }, task) => live("task", { namespace, name, task });

export function taskPanel(run, name, view) {
  const task = view.data;
  return h("aside.panel.card", { key: name, class: query().wide && "wide", "aria-label": `Task ${name}` },
    h("div.panel-head", {},
      h("h2", {}, name),
      task && badge(taskState(task)),
      spacer(),
      task && actions(run, task),
      iconButton("widen", query().wide ? "Narrow the panel" : "Widen the panel", () => refine({ wide: !query().wide })),
      iconButton("cross", "Close the task", () => go(here({ task: null, attempt: null, show: null, find: null, path: null })))),
    loaded(view, () => [h("div.panel-summary", {}, summary(run, task), explanation(run, task)), content(run, task)]));
}
