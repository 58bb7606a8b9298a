// The graph of a workflow's tasks, with their states if it is a run's.

import { h } from "../lib/dom.js";
import { counted, took } from "../lib/format.js";
import { Reason } from "../lib/reasons.js";
import { WITHIN_TAB, here, query, refine } from "../lib/router.js";
import { live } from "../lib/server.js";
import { button, loaded } from "./basics.js";
import { canvas, nodeText } from "./canvas.js";
import { FINISHED, icon, leading, mark, stateName, tone } from "./icons.js";

export const taskHere = (task) => here({ ...WITHIN_TAB, task, attempt: null });
export const stateOf = (run, name) => (Object.hasOwn(run.tasks, name) ? run.tasks[name] : {});
export const taskState = (state) => (state.reason === Reason.APPROVAL ? "Approval" : state.state ?? state.phase);

function flip(group) {
  const flipped = new Set(query().flip?.split(","));
  if (!flipped.delete(group)) flipped.add(group);
  refine({ flip: [...flipped].join(",") });
}

function detail(state) {
  if ("count" in state) {
    const failed = state.counts.Failed;
    return `${state.progress} items${failed ? ` · ${failed} failed` : ""}`;
  }
  const parts = [stateName(taskState(state)), state.reason !== Reason.APPROVAL && took(state)];
  return [...parts, state.attempt > 1 && `#${state.attempt}`].filter(Boolean).join(" · ");
}

function taskNode(node, run) {
  const props = { title: node.group ? `${node.id}, in group ${node.group}` : node.id };
  if (!run) {
    const text = nodeText(node.id, [node.action, node.fans && "for each"].filter(Boolean).join(" · "));
    return h("div.node", { ...props, class: node.fans && "stack" }, text);
  }
  const state = stateOf(run, node.id);
  const classes = `${tone(taskState(state))} ${node.fans ? "stack" : ""}`;
  return h("a.node", { ...props, class: classes, href: taskHere(node.id), "data-stop": true, draggable: "false" },
    mark(taskState(state)), nodeText(node.id, detail(state)));
}

function groupNode(node, run) {
  const folded = node.kind === "folded";
  const phases = run ? node.members.map((name) => stateOf(run, name).phase ?? "Pending") : [];
  const done = run ? `${phases.filter((phase) => FINISHED.has(phase)).length}/` : "";
  const props = { onclick: () => flip(node.id), "aria-expanded": !folded, "data-stop": true };
  return h("button.node.group", { ...props, class: `${run ? tone(leading(phases)) : ""} ${folded ? "stack" : "open"}` },
    run && mark(leading(phases)),
    nodeText(folded ? node.id : `all of ${node.id}`, done + counted(node.members.length, "task")),
    icon(folded ? "plus" : "minus"));
}

const boxTitle = (name) => h("button.box-title", { onclick: () => flip(name), title: "Fold" }, icon("minus"), h("span.clip", {}, name));

function tools({ groups, partial }) {
  const chip = ({ name, folded }) =>
    button(name, () => flip(name), {
      kind: "small",
      symbol: folded ? "plus" : "minus",
      "aria-label": `${folded ? "Unfold" : "Fold"} ${name}`,
    });
  if (partial) return h("div.tools", {}, "The definition is faulty or cannot be read, so dependencies are not drawn.");
  return groups.length > 0 && h("div.tools", {}, "Groups", groups.map(chip));
}

/** Ask for it beside the page's own view, so that neither waits for the other. */
export const graphView = (subject) => live("graph", subject, { flip: query().flip });

export function taskGraph(view, run) {
  return loaded(view, (graph) => {
    const task = query().task?.split("[")[0];
    const holder = graph.nodes.find((node) => node.kind === "folded" && node.members.includes(task));
    const drawNode = (node) => (node.kind === "task" ? taskNode : groupNode)(node, run);
    return canvas(graph, drawNode, { selected: holder?.id ?? task, tools: tools(graph), boxTitle });
  });
}
