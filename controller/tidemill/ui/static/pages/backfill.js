// Running a workflow for past intervals: first what it would do, then a yes.

import { h } from "../lib/dom.js";
import { ago, bareLogical, counted, logical, logicalHeading, numeral } from "../lib/format.js";
import { sentence } from "../lib/messages.js";
import { here, query, workflowUrl } from "../lib/router.js";
import { act, live } from "../lib/server.js";
import { record } from "../parts/acts.js";
import { andMore, button, empty, facts, loaded, notice, row, spacer, table, warning } from "../parts/basics.js";
import { emitField, field, paramFields } from "../parts/fields.js";
import { FINISHED, badge } from "../parts/icons.js";
import { openDialog, toast } from "../parts/overlays.js";
import { previewForm } from "../parts/preview-form.js";
import { runTable } from "../parts/runs.js";
import { cures, hints } from "../parts/why.js";

const NEEDS = { run: "Run", pass: "Pass over", wait: "Wait for its run", unknown: "Stop: result forgotten, choose All" };

function confirm(subject, { timezone, denials }, body, { total, needs, steps, first, last, refusal }) {
  const line = (step) => row(step.date, bareLogical(step.date, timezone), step.results.join(", ") || "No run", NEEDS[step.need]);
  const obstacle = refusal ?? denials.backfill;
  openDialog({
    title: `Backfill ${subject.name}?`,
    verb: !obstacle && "Start backfill",
    body: () => [
      h("p", {}, h("b", {}, `Runs ${numeral(needs.run ?? 0)} of ${counted(total, "interval")}`), ", from ", logical(first, timezone), " to ", logical(last, timezone), "."),
      obstacle && notice("warn", "alert", sentence(obstacle)),
      table([logicalHeading(timezone), "So far", "Action"], steps.map(line), { stacks: true }),
      andMore(steps.length, total, "interval"),
    ],
    async submit(note) {
      const answer = await act("backfill", subject, { ...body, note });
      if (!answer.error) toast(`Started ${answer.name}`);
      return answer;
    },
  });
}

function form(subject, workflow, spec) {
  const date = { placeholder: "2024-03-05", required: true };
  return previewForm({ class: "card padded" }, {
    verb: "Preview backfill",
    fields: (faults) => [
      field({ ...date, name: "from", label: "From", text: query().from, hint: `The first logical date, in ${spec.timezone}` }, faults),
      field({ ...date, name: "to", label: "To", text: query().to, hint: "The last one. A bare date covers its whole day" }, faults),
      field({ name: "rerun", label: "Intervals", text: "Missing", choices: ["Missing", "Failed", "All"], hint: "Those that never ran, those and the failed ones, or all" }, faults),
      field({ name: "maxActiveRuns", label: "Runs at once", text: "4" }, faults),
      paramFields(spec, faults),
      emitField(spec),
    ],
    foresee: (values) => act("foresee", subject, wanted(values)),
    confirm: (values, foreseen) => confirm(subject, workflow, wanted(values), foreseen),
  });
}

/** What is no number goes as it is, for the server to refuse in its own words. */
function wanted({ params, fields }) {
  const { maxActiveRuns: text } = fields;
  return { params, fields: { ...fields, maxActiveRuns: /^-?\d{1,9}$/.test(text) ? Number(text) : text } };
}

function stopButton(backfill, { denials }) {
  if (FINISHED.has(backfill.phase)) return null;
  if (backfill.isStopped) return h("span.muted", {}, "Stopping");
  const ask = () =>
    openDialog({
      title: `Stop ${backfill.name}?`,
      verb: "Stop backfill",
      danger: true,
      body: () => h("p", {}, "It creates no more runs. Those that it has created go on, and each can be cancelled on its page."),
      submit: (note) => act("stop-backfill", backfill, { note }),
    });
  return button("Stop", ask, { symbol: "stop", kind: "small", denied: denials.stopBackfill, "aria-label": `Stop ${backfill.name}` });
}

function earlier({ rows }, workflow) {
  if (!rows.length) return h("div.card", {}, empty("clock", "No backfills yet", "You see what one would run before it starts."));
  const line = (each) =>
    row(each.name,
      [h("a.name", { href: here({ backfill: each.name }), "data-stop": true }, each.name), h("div.muted.about", {}, each.message && sentence(each.message))],
      [h("time", {}, each.from), " to ", h("time", {}, each.to)], badge(each.phase), each.progress, stopButton(each, workflow));
  return table(["Backfill", "Range", "State", "Intervals", ""], rows.map(line));
}

function details(backfill, workflow) {
  return [
    h("div.card.padded.stack-up", {},
      h("div.toolbar", {},
        h("h2", {}, backfill.name), badge(backfill.phase), spacer(), stopButton(backfill, workflow),
        h("a", { href: workflowUrl(workflow, "backfill") }, "All backfills")),
      facts([
        ["Range", `${backfill.from} to ${backfill.to} (${workflow.timezone})`],
        ["Reruns", backfill.rerun],
        ["Runs at once", backfill.maxActiveRuns],
        ["Created", ago(backfill.createdAt)],
        ["Intervals", backfill.progress],
        ["Succeeded", backfill.succeeded],
        ["Failed", backfill.failed],
        ["Passed over", backfill.passedOver],
        ["Parameters", backfill.params && h("code", {}, JSON.stringify(backfill.params))],
      ]),
      record(backfill.record),
      backfill.message && h("div", {}, h("p.muted.message", {}, sentence(backfill.message)), cures(backfill))),
    hints(backfill),
    warning(backfill),
    backfill.runs.length > 0 && runTable(backfill.runs, workflow.timezone),
  ];
}

export function backfillTab(subject, workflow) {
  const name = query().backfill;
  if (name) return loaded(live("backfill", { namespace: subject.namespace, name }), (backfill) => details(backfill, workflow));
  return loaded(live("form", subject), (spec) =>
    spec.hasIntervals
      ? h("div.beside", {}, form(subject, workflow, spec), h("div", {}, loaded(live("backfills", subject), (all) => earlier(all, workflow))))
      : h("div.card", {}, empty("clock", "This workflow has no intervals", "A backfill needs a cron or every. For one past date, press Run and give a logical date.")));
}
