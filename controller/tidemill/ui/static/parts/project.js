// What the store has of one task: the files that it left, and its source.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { sentence } from "../lib/messages.js";
import { query, refine } from "../lib/router.js";
import { live, signed } from "../lib/server.js";
import { empty, loaded, row, search, spacer, table, warning } from "./basics.js";
import { numbered } from "./source.js";

export function filesView({ namespace, name }, task) {
  const subject = { namespace, name, task: task.name };
  const { find } = query();
  const line = ({ path, size }) => row(path, h("a.value", { href: signed("/file", { ...subject, path }), download: true }, path), size);
  return loaded(live("files", subject, { find }), (view) => {
    if (view.absent) return empty("data", "No files", view.absent.startsWith(task.name) ? view.absent : sentence(view.absent));
    if (!view.count && !find) return empty("data", "No files", "The task left nothing in $TIDEMILL_FILES.");
    const rest = view.count - view.files.length;
    return [
      h("div.log-tools", {},
        search("Search the names", "find"),
        spacer(),
        h("span.muted", {}, `${counted(view.count, "file")}, ${view.size}`),
        !task.fans && h("a.button", { href: signed("/file", subject), download: true }, "Download all")),
      warning(view),
      view.count > 0 && h("div.files", {}, table(["File", "Size"], view.files.map(line))),
      rest > 0 && h("p.muted", {}, `${counted(rest, "more file")}. Search covers them all.`),
    ];
  });
}

export function sourceView({ namespace, name }, task) {
  return loaded(live("source", { namespace, name, task: task.name }, { path: query().path }), (view) => {
    const option = (path) => h("option", { key: path, value: path, selected: path === view.path }, path || "Choose a file");
    const picker = h("select", { key: view.path, "aria-label": "File of the project", onchange: ({ target }) => refine({ path: target.value }) },
      (view.paths.includes(view.path) ? view.paths : [view.path ?? "", ...view.paths]).map(option));
    const body = () => {
      if (!view.path) return empty("log", "The task names no file of its project", "Choose one above.");
      return view.text === null ? empty("data", "This file is not text") : numbered(view.path, view.text, [{ line: view.line }]);
    };
    return h("div.log-view", {},
      h("div.log-tools", {}, picker, spacer(), h("span.muted", {}, view.isCut ? "Only its start is shown" : "As this run has it")),
      body());
  });
}
