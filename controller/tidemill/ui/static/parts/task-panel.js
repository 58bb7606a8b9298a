// One task of a run, beside the graph.

import { h } from "../lib/dom.js";
import { ago, commit, exactTime, took } from "../lib/format.js";
import { Reason } from "../lib/reasons.js";
import { NO_TASK, WITHIN_TAB, datasetUrl, go, here, query, refine, runUrl } from "../lib/router.js";
import { live, ofRun } from "../lib/server.js";
import { code, empty, facts, iconButton, loaded, notice, row, table, tabs } from "./basics.js";
import { FINISHED, badge, mark, tone } from "./icons.js";
import { itemsView } from "./items.js";
import { logView } from "./log.js";
import { filesView, sourceView } from "./project.js";
import { isAnswered, steerButton } from "./steering.js";
import { taskHere, taskState } from "./task-graph.js";
import { causes, cures, message } from "./why.js";

function actions(run, task) {
  const steer = (action, kind = "", more = {}) => steerButton(run, action, { task: task.name, kind: `small ${kind}`, ...more });
  if (task.reason === Reason.APPROVAL) return !isAnswered(run, task.name) && [steer("Approve", "primary"), steer("Reject")];
  const wrong = ["Failed", "UpstreamFailed", "Cancelled"].reduce((sum, phase) => sum + (task.counts?.[phase] ?? 0), 0);
  return [
    FINISHED.has(task.phase) && steer("Rerun", "", { partlyFailed: wrong > 0 && wrong < task.count }),
    task.phase !== "Succeeded" && steer("MarkSucceeded"),
    task.phase !== "Failed" && steer("MarkFailed"),
  ];
}

function explanation(run, task) {
  const { namespace, name } = run;
  const isPlain = task.phase === "Succeeded" || (task.phase === "Running" && !task.reason);
  const why = !isPlain && live("why", { ...ofRun(run), task: task.name }).data?.causes[0];
  const own = why?.kind === "task" ? why : { causes: why ? [why] : [] };
  // The rest of a failure's message is the end of its log, which matters only once the log is gone.
  const hasLog = (task.fans || task.attempts.at(-1)?.pod) && ["Failed", "Retrying"].includes(task.phase);
  const whole = (task.fans ? own.message : task.message) ?? own.message;
  const text = hasLog ? whole?.split("\n")[0].replace(/:$/, "") : whole;
  const shown = text !== `exit code ${task.exitCode}` && text;
  // The log that such a cure would print is right below.
  const cure = !own.cure?.startsWith("tidemill logs") && own.cure;
  // An approval's advice is the commands that its buttons stand for.
  const advice = task.reason !== Reason.APPROVAL && own.advice;
  if (!shown && !advice && !cure && !own.causes.length) return null;
  const isWrong = task.phase === "Failed" || task.state === "Stuck";
  return notice(tone(taskState(task)), isWrong ? "alert" : "clock", [
    task.state === "Stuck" && h("b", {}, task.reason),
    shown && message(shown),
    cures({ advice, cure }),
    !(task.fans && task.phase === "Failed" && !own.causes.some((each) => each.advice)) && causes(own.causes, namespace, name),
  ]);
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

/** The latest attempt's address leads on to the next one, when that starts. */
const attemptHere = (task, number, changes) => here({ attempt: number === task.attempt ? null : number, line: null, ...changes });

function attempts(task) {
  const line = (each) =>
    row(each.number,
      h("a", { href: attemptHere(task, each.number, { show: null }) }, `Attempt ${each.number}`),
      each.phase ? badge(each.phase) : h("span.muted", {}, "Not known"),
      exactTime(each.startedAt), took(each), each.exitCode);
  return table(["Log", "State", "Started", "Took", "Exit code"], task.attempts.map(line));
}

function attemptPicker(task, chosen) {
  const link = ({ number, phase }) =>
    h("a.chip", { key: number, href: attemptHere(task, number), "aria-current": number === chosen?.number }, mark(phase), `Attempt ${number}`);
  return task.attempts.length > 1 && h("div.chips", {}, task.attempts.slice(-4).map(link));
}

function content(run, task) {
  const attempt = task.attempts.find((each) => String(each.number) === query().attempt) ?? task.attempts.at(-1);
  const noLog = () => empty("log", "No log", FINISHED.has(task.phase) ? "The task never ran." : "The task has not started.");
  const views = [
    task.fans && ["items", "Items", () => itemsView(run, task)],
    task.hasLog && ["log", "Log", () => (attempt ? logView(run, task.name, attempt, attemptPicker(task, attempt)) : noLog())],
    task.hasLog && ["command", "Command", () => [attemptPicker(task, attempt), command(attempt)]],
    (task.hasLog || task.output !== null) && ["output", "Output", () => (task.output === null ? empty("data", "No output", "A task that succeeds hands on what it wrote to $TIDEMILL_OUTPUT.") : code(task.output))],
    task.hasFiles && ["files", "Files", () => filesView(run, task)],
    task.hasSource && ["source", "Source", () => sourceView(run, task)],
    task.attempts.length > 0 && ["attempts", "Attempts", () => attempts(task)],
    task.definition && ["definition", "Definition", () => code(task.definition)],
  ].filter(Boolean);
  const [shown, , draw] = views.find(([id]) => id === query().show) ?? views[0] ?? ["none", "", () => null];
  return [
    tabs("Task", shown, views.map(([id, label]) => [id, label, here({ ...WITHIN_TAB, show: id })])),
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
    [task.state === "Deferred" ? "Next pod" : "Next check", ago(task.nextCheckAt)],
    ["Gives up", task.state === "Stuck" && ago(task.startBy)],
    ["Worker", task.worker],
    ["Item", task.item && h("div.params.value", { tabindex: 0 }, task.item)],
    ["Commit", task.commit && commit(task.commit)],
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
      h("div.toolbar", {}, h("h2", {}, name), task && [badge(taskState(task)), h("div.actions", {}, actions(run, task))]),
      iconButton("widen", query().wide ? "Narrow the panel" : "Widen the panel", () => refine({ wide: !query().wide })),
      iconButton("cross", "Close the task", () => go(here(NO_TASK)))),
    loaded(view, () => [h("div.panel-summary", {}, summary(run, task), explanation(run, task)), content(run, task)]));
}
