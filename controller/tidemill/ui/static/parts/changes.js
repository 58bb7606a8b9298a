// What has changed between the last good run and this one.

import { h } from "../lib/dom.js";
import { ago, commit, logical } from "../lib/format.js";
import { runUrl } from "../lib/router.js";
import { live, ofRun } from "../lib/server.js";
import { andMore, empty, loaded, warning } from "./basics.js";
import { slowdown } from "./slowdown.js";
import { taskHere } from "./task-graph.js";

const TONES = { "+": "good", "-": "bad", "@": "muted" };
const MOST_OPEN = 10;

function part({ name, change, lines, note }, at) {
  return h("details.difference", { key: name, open: at < MOST_OPEN },
    h("summary", {}, h("code", {}, name), h("span.muted", {}, ` ${change}`)),
    lines.length > 0 && h("div.diff", { tabindex: 0 }, lines.map((line) => h("div", { class: TONES[line[0]] }, line))),
    note && h("p.muted", {}, note));
}

function section(title, found, ...about) {
  if (!found) return null;
  const { absent, count, parts } = found;
  return h("section.stack-up", { key: title, "aria-label": title },
    h("h2", {}, title), about,
    absent || !count ? h("p.muted", {}, absent ?? "No change.") : parts.map(part),
    andMore(parts?.length, count, "difference"));
}

function commits({ commits: [before, after] }) {
  return before !== after && h("p", {}, "From commit ", commit(before ?? "none"), " to ", commit(after ?? "none"), ".");
}

export function changes(run) {
  const slower = (task) => h("div.toolbar", { key: task.name }, h("a.name", { href: taskHere(task.name) }, task.name), slowdown(task));
  return h("div.card.padded.stack-up.changes", {},
    loaded(live("changes", ofRun(run)), (found) => [
      warning(found),
      found.good
        ? h("p", {},
            "Since the last good run, ", h("a", { href: runUrl(found.good) }, found.good.name),
            " of ", logical(found.good.logicalDate, run.timezone), ", which ended ", ago(found.good.finishedAt), ".")
        : empty("search", "Nothing to compare", found.absent),
      section("Definition", found.definition),
      section("Code", found.code, found.code && commits(found.code)),
      section("Parameters and variables", found.values),
      found.slower?.length > 0 && h("section.stack-up", {}, h("h2", {}, "Slower than they used to be"), found.slower.map(slower)),
    ]));
}
