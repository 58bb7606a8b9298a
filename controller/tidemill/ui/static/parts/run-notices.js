// What a run waits for or has met, above its graph.

import { h } from "../lib/dom.js";
import { counted, numeral } from "../lib/format.js";
import { sentence } from "../lib/messages.js";
import { Reason } from "../lib/reasons.js";
import { redraw } from "../lib/redraw.js";
import { live, ofRun } from "../lib/server.js";
import { iconButton, notice } from "./basics.js";
import { FINISHED, mark } from "./icons.js";
import { isAnswered, steerButton, verbOf } from "./steering.js";
import { taskHere } from "./task-graph.js";
import { causes, cures, hints, operatorNotice } from "./why.js";

const MOST_TASKS_NAMED = 5;

export const taskLinks = ({ names, count }, state) => [
  names.map((task) => h("a.spaced.task-link", { href: taskHere(task) }, state && [mark(state), " "], task)).flatMap((link) => [link, " "]),
  count > names.length && h("span.muted", {}, `and ${numeral(count - names.length)} more`),
];

function approvals(run) {
  const open = run.approvals.filter(({ task }) => !isAnswered(run, task));
  const one = ({ task, message, approvers }) =>
    h("div", { key: task },
      notice("wait", "person", [h("a.name", { href: taskHere(task) }, task), ` ${message}`, approvers && h("div.muted", {}, `Only ${approvers} may answer.`)],
        steerButton(run, "Approve", { task, kind: "small primary" }), steerButton(run, "Reject", { task, kind: "small" })));
  const rest = run.approvalCount - run.approvals.length;
  return [
    open.length > 2 && h("b", {}, `${counted(open.length + rest, "approval")} to give`),
    open.length > 0 && h("div.approvals", {}, open.map(one), rest > 0 && h("p.muted", {}, `The other ${numeral(rest)} are in their tasks' lists of items.`)),
  ];
}

function requestName({ action, tasks }) {
  const rest = tasks?.length > MOST_TASKS_NAMED ? ` and ${tasks.length - MOST_TASKS_NAMED} more` : "";
  return h("b", {}, verbOf(action), tasks?.length > 0 && ` ${tasks.slice(0, MOST_TASKS_NAMED).join(", ")}${rest}`);
}

function pending(run) {
  const awaited = run.stopping ? "the run's tasks to stop" : "the operator";
  const line = (request) => h("div", { key: request.id }, requestName(request), ` is pending. It waits for ${awaited}.`);
  return run.pending.length > 0 && h("div.pending", {}, notice("warn", "clock", run.pending.map(line)));
}

function refused(run) {
  const keyOf = ({ id }) => `dismissed/${run.namespace}/${run.name}/${id}`;
  const unseen = run.refused.filter((request) => !sessionStorage.getItem(keyOf(request)));
  function dismiss() {
    for (const request of unseen) sessionStorage.setItem(keyOf(request), "yes");
    redraw();
  }
  const line = (request) => h("div", { key: request.id }, requestName(request), ` was refused: ${request.why}`);
  return unseen.length > 0 && h("div.refused", {}, notice("warn", "alert", unseen.map(line), iconButton("cross", "Dismiss", dismiss)));
}

function state(run) {
  const { namespace, name } = run;
  if (run.phase === "Queued") {
    const why = live("why", ofRun(run)).data?.causes.filter(isOwn) ?? [];
    return notice("idle", "clock", [sentence(run.message ?? "waiting to start"), cures(run), causes(why, namespace, name)]);
  }
  if (run.stopping) return notice("idle", "stop", "Its tasks are being stopped.");
  const isTold = [Reason.TASK_FAILED, Reason.CANCELLED].includes(run.reason) || !run.message || !(run.advice || run.phase === "Failed");
  return !isTold && notice(run.phase === "Failed" ? "bad" : "idle", "alert", [sentence(run.message), cures(run)]);
}

/** The others have notices of their own. */
const isOwn = ({ kind, state }) => !["workers", "checker"].includes(kind) && !(kind === "operator" && state !== "Silent");

export function runNotices(run) {
  return [
    (!FINISHED.has(run.phase) || run.pending.length > 0) && operatorNotice(ofRun(run)),
    pending(run),
    refused(run),
    state(run),
    run.stuck.count > 0 && h("div.stuck", {}, notice("warn", "alert", [h("b.spaced", {}, "Cannot start"), " ", taskLinks(run.stuck)])),
    run.hasUnreadPages && notice("warn", "alert", "Most tasks of this large run show as not reached, since you may not read the ControllerRevisions that hold their states."),
    hints(run),
    approvals(run),
  ];
}
