// The chain of causes that holds a workflow, a run or a task, and their cures.

import { h } from "../lib/dom.js";
import { localised, sentence } from "../lib/messages.js";
import { datasetUrl, runUrl, workflowUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { notice } from "./basics.js";
import { badge } from "./icons.js";

const LONG_MESSAGE = 160;
const HINT_TONES = { operator: "bad", server: "warn" };

/** The troubleshooting page's words, and then the command that ends the wait. */
export const cures = ({ advice, cure }) => [
  advice && h("div.advice", {}, localised(advice).split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part))),
  cure && h("div.advice", {}, cure.startsWith("tidemill ") ? h("code", {}, localised(cure)) : cure[0].toUpperCase() + cure.slice(1)),
];

/** A long one, as a container runtime writes them, takes one line until it is opened, unless it has a cure's command. */
export function message(text) {
  const whole = h("div.message", {}, sentence(text));
  const folds = text.length > LONG_MESSAGE && !/\b(tidemill|kubectl) /.test(text);
  return folds ? h("details.long", {}, h("summary.clip", {}, sentence(text)), whole) : whole;
}

export function causes(list, namespace, run) {
  return list.length > 0 && h("ul.causes", {}, list.map((each) => cause(each, namespace, run)));
}

function cause(link, namespace, run) {
  const { kind, name, state, causes: deeper } = link;
  const href = {
    workflow: workflowUrl({ namespace, name }),
    dataset: datasetUrl({ namespace, name }),
    run: runUrl({ namespace, name }),
    task: run && runUrl({ namespace, name: run }, name),
  }[kind];
  return h("li", {},
    h("div.cause", {},
      h("span.muted", {}, kind), h(href ? "a" : "b", { href }, name), state && badge(state),
      h("span.muted", {}, localised(link.message.split("\n")[0]))),
    cures(link),
    causes(deeper, namespace, kind === "run" ? name : run));
}

/** What a view knows of trouble beside its subject's own state. */
export const hints = (view) => view.hints.map((each) => notice(HINT_TONES[each.kind] ?? "idle", "alert", [sentence(each.message), cures(each)]));

export function operatorNotice(subject) {
  const absent = live("operator", subject).data?.absent;
  return absent && notice("bad", "alert", [h("b", {}, "The operator is down"), h("div", {}, `${sentence(absent.message)}, so nothing starts and no request is answered.`), cures(absent)]);
}
