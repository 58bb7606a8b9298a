// Starting, suspending and resuming a workflow.

import { h } from "../lib/dom.js";
import { counted, logical } from "../lib/format.js";
import { sentence } from "../lib/messages.js";
import { go, runUrl } from "../lib/router.js";
import { act, live } from "../lib/server.js";
import { button, loaded } from "./basics.js";
import { emitField, field, filled, paramFields } from "./fields.js";
import { openDialog, toast } from "./overlays.js";

/** `like` names a run whose parameters fill the form. */
export function askToRun({ namespace, name }, like) {
  const date = (form) => ({
    name: "logicalDate",
    label: "Logical date",
    placeholder: "now",
    hint: `Such as 2024-03-05 or 2024-03-05 20:29, in ${form.timezone}`,
  });
  openDialog({
    title: `Run ${name}`,
    verb: "Start run",
    body: (faults) =>
      loaded(live("form", { namespace, name, like }), (form) =>
        h("div.fields", { after: focusOnce }, paramFields(form, faults), field(date(form), faults), emitField(form))),
    async submit(note, form) {
      const answer = await act("start", { namespace, name }, { ...filled(form), note });
      if (!answer.error) go(runUrl({ namespace, name: answer.name }));
      return answer;
    },
  });
}

function focusOnce(element) {
  if (!element.focused) element.querySelector("[name]").focus();
  element.focused = true;
}

export function runButton(workflow, denials, kind) {
  const denied = denials.run ?? (workflow.problem && "The workflow is not ready");
  return button("Run", () => askToRun(workflow), { symbol: "play", kind, denied, "aria-label": `Run ${workflow.name}` });
}

async function turn(action, workflow, note) {
  const answer = await act(action, workflow, { note });
  if (!answer.error) toast(`${action === "resume" ? "Resumed" : "Suspended"} ${workflow.name}`);
  return answer;
}

function askToSuspend(workflow) {
  openDialog({
    title: `Suspend ${workflow.name}?`,
    verb: "Suspend",
    body: () => h("p", {}, "No scheduled runs start until it is resumed. Those that have started go on."),
    submit: (note) => turn("suspend", workflow, note),
  });
}

async function askToResume(workflow) {
  const foreseen = await act("foresee-resume", workflow);
  const { runs, hasMore, first, last, skipped, events } = foreseen;
  if (foreseen.error) return toast(sentence(foreseen.error));
  const dates = [logical(first, workflow.timezone), runs > 1 && [" to ", logical(last, workflow.timezone), hasMore && " and later"]];
  openDialog({
    title: `Resume ${workflow.name}?`,
    verb: "Resume",
    body: () => [
      !runs && !events && h("p", {}, "It has nothing to catch up with."),
      runs > 0 && h("p", {}, h("b", {}, `It catches up with ${hasMore ? "over " : ""}${counted(runs, "run")}`), ", for ", dates, "."),
      skipped > 0 && h("p", {}, `It skips ${counted(skipped, "earlier interval")}, which a backfill can run.`),
      events > 0 && h("p", {}, h("b", {}, `It takes ${counted(events, "waiting dataset event")}`), ", which may start runs."),
      runs > 1 && h("p.muted", {}, "To run only the newest interval, set schedule.catchup to false first."),
    ],
    submit: (note) => turn("resume", workflow, note),
  });
}

export function suspendSwitch(workflow, denials) {
  const { name, suspended } = workflow;
  const denied = denials.suspend ?? (workflow.suspendedInSpec && "Its manifest sets spec.suspend; change it there");
  return h("button.switch", {
    role: "switch",
    "aria-checked": !suspended,
    "aria-label": `Scheduling of ${name}`,
    title: denied || (suspended ? "Suspended. Click to resume" : "Active. Click to suspend"),
    disabled: Boolean(denied),
    onclick: () => (suspended ? askToResume : askToSuspend)(workflow),
  });
}
