// What keeps a workflow from running, above its tabs.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/messages.js";
import { Reason } from "../lib/reasons.js";
import { workflowUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { notice } from "./basics.js";
import { causes, cures, hints, operatorNotice } from "./why.js";

const yamlLink = (subject, text) => h("a", { href: workflowUrl(subject, "yaml") }, text);

function notReady(subject, { problem, reason }) {
  const cure = reason === Reason.INVALID ? yamlLink(subject, "Show it in the YAML") : cures(live("why", subject).data ?? {});
  return notice("bad", "alert", [h("b", {}, "Not ready, so no runs start"), h("div.message", {}, problem), cure]);
}

function waiting(subject, { message, reason }) {
  const own = live("why", subject).data ?? { causes: [] };
  // The operator and the server have notices of their own, and only `maxActiveRuns` waits for the workflow's runs.
  const isCause = ({ kind }) => (kind === "run" ? reason === Reason.MAX_ACTIVE_RUNS : !["operator", "server"].includes(kind));
  const [text, found] = [sentence(message || reason), own.causes.filter(isCause)];
  return notice("idle", "clock", [found.length ? h("details", {}, h("summary", {}, text), causes(found, subject.namespace)) : text, cures(own)]);
}

function hold(subject, workflow) {
  if (workflow.problem) return notReady(subject, workflow);
  if (workflow.reason === Reason.SUSPENDED) return notice("idle", "pause", "Suspended: no scheduled runs start. You can still start one by hand.");
  return workflow.reason && waiting(subject, workflow);
}

function lintWarnings(subject, { warnings: [first, ...rest] }) {
  return first && notice("warn", "alert", [h("div.message", {}, first), yamlLink(subject, rest.length ? "Show all warnings in the YAML" : "Show it in the YAML")]);
}

export function workflowNotices(subject, workflow) {
  if (workflow.unseen && !workflow.hints.length) return notice("warn", "alert", "No operator has seen this workflow. Does one watch this namespace?");
  return [operatorNotice(subject), hints(workflow), hold(subject, workflow), lintWarnings(subject, workflow)];
}
