// All datasets, and one with its events.

import { h } from "../lib/dom.js";
import { ago, bareLogical, exactTime, logical, relative } from "../lib/format.js";
import { sentence, showMessagesFor } from "../lib/messages.js";
import { datasetUrl, query, runUrl, workflowUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { code, empty, facts, heading, loaded, more, notice, row, search, table } from "../parts/basics.js";
import { canvas, nodeText } from "../parts/canvas.js";
import { badge, icon, mark, stateName, tone } from "../parts/icons.js";
import { runMark } from "../parts/runs.js";
import { cures, hints } from "../parts/why.js";

function lineageNode(node) {
  const isData = node.kind === "dataset";
  const detail = [node.state ? stateName(node.state) : "No runs", node.updatedAt && relative(node.updatedAt)];
  const props = { href: (isData ? datasetUrl : workflowUrl)(node), title: `${node.kind} ${node.namespace}/${node.name}` };
  return h("a.node", { ...props, class: `${tone(node.state)} ${node.kind}`, draggable: "false" },
    isData ? icon("data") : mark(node.state), nodeText(node.name, detail.filter(Boolean).join(" · ")));
}

const lineage = (graph, selected) =>
  h("div.lineage", { style: { height: `${graph.size[1] + 70}px` } }, canvas(graph, lineageNode, { selected }));

function workflows({ namespace }, names) {
  if (!names.length) return h("span.muted", {}, "None");
  return names.map((name) => h("a.spaced", { href: workflowUrl({ namespace, name }) }, name));
}

function list(data) {
  if (!data.rows.length) return h("div.card", {}, empty("search", "No dataset matches"));
  const line = (each) =>
    row(`${each.namespace}/${each.name}`,
      [
        h("a.name", { href: datasetUrl(each), "data-stop": true }, each.name),
        h("div.muted.clip.about", {}, [each.namespace, each.uri].filter(Boolean).join(" · ")),
      ],
      badge(each.state), ago(each.updatedAt), each.version ?? 0, workflows(each, each.producers), workflows(each, each.consumers));
  return [
    lineage(data.graph),
    table(["Dataset", "Freshness", "Updated", "Events", "Producers", "Consumers"], data.rows.map(line)),
    more(data.rows.length, data.chosen),
  ];
}

export function datasetsPage() {
  const none = h("div.card", {}, empty("data", "No datasets yet", "A Dataset lets one workflow start when another has updated its data."));
  return [
    heading([], "Datasets"),
    loaded(live("datasets", {}, query()), (data) =>
      data.total ? [h("div.toolbar", {}, search("Search datasets")), list(data)] : none),
  ];
}

function events({ namespace, name, events: all }) {
  if (!all.length) {
    const how = code(`tidemill emit -n ${namespace} ${name}`);
    return h("div.card", {}, empty("data", "No events yet", "A task that has it as an outlet reports one. So does:", how));
  }
  const line = (event) =>
    row(event.sequence,
      event.sequence, exactTime(event.time), event.timezone ? logical(event.logicalDate, event.timezone) : bareLogical(event.logicalDate, "UTC"),
      event.run ? h("a", { href: runUrl({ namespace, name: event.run }, event.task), "data-stop": true }, event.source) : event.source,
      h("span.value", {}, event.output), h("div.marks", {}, event.started.map((run) => runMark(run, run.timezone))));
  return table(["Event", "Time", "Logical date", "Source", "Output", "Runs it started"], all.map(line));
}

export function datasetPage(subject) {
  showMessagesFor(subject);
  return loaded(live("dataset", subject), (dataset) => [
    heading([["Datasets", "/datasets"]], dataset.name, badge(dataset.state)),
    dataset.description && h("p.description", {}, dataset.description),
    facts([
      ["Namespace", dataset.namespace],
      ["URI", dataset.uri && h("code", {}, dataset.uri)],
      ["Updated", ago(dataset.updatedAt)],
      ["Stale after", dataset.freshness],
      ["Producers", workflows(dataset, dataset.producers)],
      ["Consumers", workflows(dataset, dataset.consumers)],
    ]),
    dataset.message && notice("warn", "alert", [sentence(dataset.message), cures(dataset)]),
    dataset.state === "Stale" && notice("warn", "clock", `There has been no event for ${dataset.freshness}. ${dataset.producers.length ? "Look at its producers." : "No workflow has it as an outlet."}`),
    hints(dataset),
    lineage(dataset.graph, `dataset/${dataset.namespace}/${dataset.name}`),
    events(dataset),
  ]);
}
