// Rerunning a range of dates: a preview, a yes, and then the runs of that preview a few at a time.

import { h } from "../lib/dom.js";
import { bareLogical, counted, logicalHeading, numeral } from "../lib/format.js";
import { sentence } from "../lib/messages.js";
import { redraw } from "../lib/redraw.js";
import { runUrl } from "../lib/router.js";
import { act } from "../lib/server.js";
import { andMore, button, iconButton, notice, row, spacer, table } from "./basics.js";
import { checkbox, field } from "./fields.js";
import { badge } from "./icons.js";
import { openDialog, toast } from "./overlays.js";
import { previewForm } from "./preview-form.js";

const MOST_LISTED = 100;
const MOST_FAILURES = 10;
const SCOPES = ["What failed", "Everything"];
/** The last rerun of each workflow. It goes on while other pages of this tab are shown. */
const reruns = new Map();
const keyOf = ({ namespace, name }) => `${namespace}/${name}`;

addEventListener("beforeunload", (event) => {
  if ([...reruns.values()].some((rerun) => rerun.isGoing)) event.preventDefault();
});

async function repeat(rerun) {
  const { workflow, choice, note, atOnce, taskLists } = rerun;
  const next = () => rerun.runs.filter((run) => !run.hasEnded).slice(0, atOnce);
  const seen = ({ name, uid, requests, logicalDate, tasks }) => ({ name, uid, requests, logicalDate, tasks: taskLists[tasks] });
  Object.assign(rerun, { isGoing: true, stopped: null });
  for (let runs = next(); runs.length && !rerun.stopped; runs = next()) {
    for (const run of runs) run.state ??= "Queued";
    redraw();
    const answer = await act("rerun-range", workflow, { choice, note, runs: runs.map(seen) });
    answer.runs?.forEach((result, at) => Object.assign(runs[at], result));
    rerun.stopped ??= answer.error ?? answer.stopped;
  }
  rerun.isGoing = false;
  toast(`Rerun of ${workflow.name}: ${tally(rerun.runs)}`);
}

function tally(runs) {
  const word = ({ hasEnded, state = "Pending" }) => (hasEnded ? state.toLowerCase() : state === "Pending" ? "not begun" : "begun");
  return [...Map.groupBy(runs, word)].map(([text, some]) => `${numeral(some.length)} ${text}`).join(", ");
}

function confirm(workflow, choice, { plan, runs, atOnce, taskLists }) {
  const chosen = runs.filter((run) => !run.passedOver);
  const listed = runs.length > MOST_LISTED ? [...chosen, ...runs.filter((run) => run.passedOver)].slice(0, MOST_LISTED) : runs;
  const line = (run) =>
    row(run.uid, bareLogical(run.logicalDate, workflow.timezone), badge(run.phase), run.passedOver ? `Pass over: ${run.passedOver}` : "Repeat");
  const obstacle = workflow.denials.steer ?? (reruns.get(keyOf(workflow))?.isGoing && "Another range of this workflow is being rerun.");
  openDialog({
    title: `Rerun ${workflow.name}?`,
    verb: chosen.length > 0 && !obstacle && `Rerun ${counted(chosen.length, "run")}`,
    body: () => [
      h("p", {}, h("b", {}, `Repeats ${plan}`)),
      obstacle && notice("warn", "alert", obstacle),
      chosen.length > 0 && h("p.muted", {},
        `The tasks that follow run again too, by ${choice.latest ? "today's definition" : "the definition that each run had"}. `,
        `Runs begin oldest first, ${atOnce} at a time, for as long as this browser tab is open.`),
      table([logicalHeading(workflow.timezone), "So far", "Action"], listed.map(line), { stacks: true }),
      andMore(listed.length, runs.length, "run"),
    ],
    submit(note) {
      const rerun = { workflow, choice, note, atOnce, taskLists, runs: chosen };
      reruns.set(keyOf(workflow), rerun);
      repeat(rerun);
      return {};
    },
  });
}

export function rerunForm(workflow, { first, last }) {
  const choiceOf = ({ fields: { tasks, scope, latest } }) =>
    ({ first, last, tasks: tasks.split(/[\s,]+/).filter(Boolean), failed: scope === SCOPES[0], latest });
  return previewForm({ key: `${first} ${last}` }, {
    verb: "Preview rerun",
    fields: (faults) => [
      field({ name: "scope", label: "Rerun", text: SCOPES[0], choices: SCOPES }, faults),
      field({ name: "tasks", label: "Of the tasks", placeholder: "all", hint: "Tasks, groups or items such as load[3]" }, faults),
      checkbox("latest", "Use the workflow's latest definition", false),
    ],
    foresee: (values) => act("foresee-rerun", workflow, choiceOf(values)),
    confirm: (values, foreseen) => confirm(workflow, choiceOf(values), foreseen),
  });
}

export function rerunProgress(workflow) {
  const rerun = reruns.get(keyOf(workflow));
  if (!rerun) return null;
  const { runs, choice, isGoing, stopped } = rerun;
  const ended = runs.filter((run) => run.hasEnded).length;
  const stop = () => {
    rerun.stopped = "Stopped. The runs that have begun go on.";
    redraw();
  };
  const forget = () => {
    reruns.delete(keyOf(workflow));
    redraw();
  };
  const line = ({ name, uid, state, message }) =>
    h("p.message", { key: uid }, h("a", { href: runUrl({ namespace: workflow.namespace, name, uid }) }, name), ` ${state}: ${message}`);
  return h("section.card.padded.stack-up", { "aria-label": "Rerun of a range" },
    h("div.title", {},
      h("h2", {}, `${ended} of ${runs.length} ended`), spacer(),
      isGoing && !stopped && button("Stop", stop, { kind: "small", symbol: "stop" }),
      !isGoing && ended < runs.length && button("Go on", () => repeat(rerun), { kind: "small" }),
      !isGoing && iconButton("cross", "Dismiss", forget)),
    h("progress", { max: runs.length, value: ended }),
    h("p", {}, `Rerun of ${choice.first} to ${choice.last}: ${tally(runs)}`),
    stopped && ended < runs.length && notice("warn", "alert", sentence(stopped)),
    runs.filter((run) => run.message && run.state !== "Succeeded").slice(0, MOST_FAILURES).map(line));
}
