// Running a workflow for past intervals: first what it would do, then a yes.

import { h } from "../lib/dom.js";
import { counted, time } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { act, live } from "../lib/server.js";
import { button, empty, loaded, row, table } from "../parts/basics.js";
import { emitField, field, filled, paramFields } from "../parts/fields.js";
import { badge } from "../parts/icons.js";
import { failure, openDialog, toast } from "../parts/overlays.js";

const NEEDS = { run: "Run", pass: "Pass over", wait: "Wait for its run", unknown: "Stop: result forgotten, choose All" };
let refused = {};

function confirm(subject, body, { total, needs, steps, first, last }) {
  const line = (step) => row(step.date, time(step.date), step.results.join(", ") || "No run", NEEDS[step.need]);
  openDialog({
    title: `Backfill ${subject.name}?`,
    verb: "Start backfill",
    body: () => [
      h("p", {}, h("b", {}, `Runs ${(needs.run ?? 0).toLocaleString("en")} of ${counted(total, "interval")}`), ", from ", time(first), " to ", time(last), "."),
      table(["Logical date", "So far", "Action"], steps.map(line)),
      total > steps.length && h("p.muted", {}, `And ${counted(total - steps.length, "more interval")}.`),
    ],
    async submit() {
      const answer = await act("backfill", subject, body);
      if (!answer.error) toast(`Started ${answer.name}`);
      return answer;
    },
  });
}

function form(subject, workflow, spec) {
  async function onsubmit(event) {
    event.preventDefault();
    const body = filled(event.target);
    // What is no number goes as it is, for the server to refuse in its own words.
    body.fields.maxActiveRuns = Number(body.fields.maxActiveRuns) || body.fields.maxActiveRuns;
    const answer = await act("foresee", subject, body);
    refused = answer.error ? { answer, form: event.target } : {};
    if (!answer.error) confirm(subject, body, answer);
    redraw();
  }
  const answer = refused.form?.isConnected ? refused.answer : {};
  const faults = answer.fields ?? {};
  const date = { placeholder: "2024-03-05", required: true };
  return h("form.card.padded.fields", { onsubmit, novalidate: true },
    field({ ...date, name: "from", label: "From", hint: `The first logical date, in ${spec.timezone}` }, faults),
    field({ ...date, name: "to", label: "To", hint: "The last one. A bare date covers its whole day" }, faults),
    field({ name: "rerun", label: "Intervals", text: "Missing", choices: ["Missing", "Failed", "All"], hint: "Those that never ran, those and the failed ones, or all" }, faults),
    field({ name: "maxActiveRuns", label: "Runs at once", text: "4" }, faults),
    paramFields(spec, faults), emitField(spec), failure(answer, refused.form),
    button("Preview backfill", null, { type: "submit", kind: "primary", denied: workflow.denials.backfill }));
}

function earlier({ rows }) {
  if (!rows.length) return h("div.card", {}, empty("clock", "No backfills yet", "You see what one would run before it starts."));
  const line = (each) =>
    row(each.name, [each.name, h("div.muted.about", {}, each.message)], `${each.from} to ${each.to}`, badge(each.phase ?? "Queued"), each.progress);
  return table(["Backfill", "Range", "State", "Intervals"], rows.map(line));
}

export function backfillTab(subject, workflow) {
  return loaded(live("form", subject), (spec) =>
    spec.hasIntervals
      ? h("div.beside", {}, form(subject, workflow, spec), h("div", {}, loaded(live("backfills", subject), earlier)))
      : h("div.card", {}, empty("clock", "This workflow has no intervals", "A backfill needs a cron or every. For one past date, press Run and give a logical date.")));
}
