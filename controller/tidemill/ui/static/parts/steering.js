// Requests to a run. Each lists what it will change, and waits for a yes.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { sentence } from "../lib/messages.js";
import { redraw } from "../lib/redraw.js";
import { refine } from "../lib/router.js";
import { act, live } from "../lib/server.js";
import { andMore, button, notice } from "./basics.js";
import { checkbox } from "./fields.js";
import { openDialog, toast } from "./overlays.js";

const DOWNSTREAM = ["downstream", "Let the tasks that follow be decided again", true];
const ONLY_FAILED = ["failed", "Only the items that failed", true];
const ACTIONS = {
  Rerun: {
    verb: "Rerun",
    symbol: "retry",
    effect: "New attempts start in this same run. Earlier attempts keep their logs.",
    list: "Repeats",
    choices: [
      ["downstream", "Also rerun the tasks that follow", true],
      ["latest", "Use the workflow's latest definition", false],
    ],
  },
  Cancel: { verb: "Cancel run", symbol: "stop", danger: true, effect: "Its tasks are stopped. Clean-up tasks still run." },
  Approve: { verb: "Approve", symbol: "check", effect: "What is approved succeeds, and the run goes on.", list: "Approves", noun: "question" },
  Reject: { verb: "Reject", symbol: "cross", danger: true, effect: "What is rejected fails.", list: "Rejects", noun: "question" },
  MarkSucceeded: {
    verb: "Mark succeeded",
    effect: "It counts as succeeded without running. If it is running, it is stopped.",
    list: "Changes",
    choices: [DOWNSTREAM],
  },
  MarkFailed: {
    verb: "Mark failed",
    danger: true,
    effect: "It counts as failed. If it is running, it is stopped.",
    list: "Changes",
    choices: [DOWNSTREAM],
  },
};

export const verbOf = (action) => (Object.hasOwn(ACTIONS, action) ? ACTIONS[action].verb : action);

/** Whether an answer to this task's approval, or to this item's, waits for the operator. */
export const isAnswered = (run, task) =>
  run.pending.some(({ action, tasks }) => ["Approve", "Reject"].includes(action) && (!tasks?.length || tasks.includes(task) || tasks.includes(task.split("[")[0])));

function reach({ refusal, tasks, count }, { list, noun = "task" }) {
  if (refusal) return h("div", { role: "alert" }, notice("bad", "alert", sentence(refusal)));
  const line = ({ name, detail }) => h("li", { key: name }, h("b", {}, name), " ", h("span.muted", {}, detail));
  return tasks && h("div.reach", {},
    h("span.label", {}, `${list} ${counted(count, noun)}`),
    h("ul", { tabindex: 0 }, tasks.map(line)),
    andMore(tasks.length, count, noun));
}

function changeNotice({ tasks }, latest) {
  const what = `The workflow has changed since this run began${tasks ? `, in ${tasks}` : ""}.`;
  return notice(latest ? "idle" : "warn", "alert", `${what} The rerun follows the ${latest ? "latest" : "old"} definition${latest ? "" : ", unless you choose the latest"}.`);
}

function confirm(run, action, task, partlyFailed) {
  const { verb, danger, effect, list, choices: usual = [] } = ACTIONS[action];
  const choices = partlyFailed ? [ONLY_FAILED, ...usual] : usual;
  const flags = Object.fromEntries(choices.map(([name, , checked]) => [name, checked]));
  const choose = ({ target }) => {
    flags[target.name] = target.checked;
    redraw();
  };
  const foreseen = () => (list ? live("effect", { namespace: run.namespace, name: run.name }, { action, task, ...flags }) : {});
  const about = task ? [h("b", {}, task), " in "] : action === "Rerun" && "The failed and cancelled tasks of ";
  let shown = {};
  openDialog({
    title: `${verb}?`,
    verb,
    danger,
    denied: () => (foreseen().outdated ? "Finding out what it would change" : foreseen().data?.refusal),
    body() {
      shown = foreseen().data ?? {};
      return [
        h("p", {}, about, h("b", {}, run.name)),
        h("p.muted", {}, effect),
        action === "Rerun" && shown.changed && changeNotice(shown.changed, flags.latest),
        choices.map(([name, label]) => checkbox(name, label, flags[name], choose)),
        reach(shown, ACTIONS[action]),
      ];
    },
    async submit(note) {
      const answer = await act("steer", run, { action, tasks: shown.exactly ?? (task ? [task] : null), ...flags, note });
      if (answer.answered === false) toast("No answer from the operator yet. The request stays on the run.");
      if (action === "Rerun" && !answer.error) refine({ attempt: null, line: null });
      return answer;
    },
  });
}

/** With no `task`, the request is about the whole run. `partlyFailed` says that only some of the task's items failed. */
export function steerButton(run, action, { task, label, kind, partlyFailed } = {}) {
  const { verb, symbol } = ACTIONS[action];
  return button(label ?? verb, () => confirm(run, action, task, partlyFailed), { symbol, kind, denied: run.denials.steer });
}
