// One attempt's log. It follows the end until the reader scrolls away.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { query, queryOf } from "../lib/router.js";
import { live, signed } from "../lib/server.js";
import { empty, loaded, search, spacer, warning } from "./basics.js";

// Somebody who has scrolled up keeps their lines until this many have gathered.
const MOST_WHILE_READING = 20000;
let following = true;

function line(text, key) {
  const level = /\b(error|fatal|panic|traceback)\b|(Error|Exception):/i.test(text) ? "bad" : /\bwarn(ing)?\b/i.test(text) && "warn";
  return h("div", { key, class: level }, text || " ");
}

function gather(before = { lines: [], count: 0 }, batch) {
  const added = batch.lines.map((text, at) => line(text, before.count + at));
  // A full batch may have lost its start, and must not be joined to older lines as if nothing lay between.
  const lines = added.length < batch.most ? [...before.lines, ...added] : added;
  return { ...batch, lines: lines.slice(following ? -batch.most : -MOST_WHILE_READING), count: before.count + added.length };
}

const searchLink = (href) => href && h("a.button", { href, target: "_blank", rel: "noreferrer" }, "Open in your logging system");

function text(log, key) {
  const props = {
    key,
    tabindex: 0,
    role: "log",
    "aria-live": "off",
    onscroll: ({ target }) => (following = target.scrollHeight - target.scrollTop - target.clientHeight < 30),
    after(element) {
      if (!element.seen) element.seen = following = true;
      if (following) element.scrollTop = element.scrollHeight;
    },
  };
  const cut = `Only the last ${log.lines.length.toLocaleString("en")} lines are shown. Search and Download cover them all.`;
  return h("div.log", props, log.count >= log.most && h("div.log-note", {}, cut), log.lines);
}

function body(log, key, find) {
  if (log.lines.length) return text(log, key);
  if (log.absent) return empty("log", "No log", sentence(log.absent.split("; the task is")[0]), searchLink(log.link));
  if (log.waiting) return empty("clock", sentence(log.waiting));
  if (find) return empty("search", log.ended ? "No line matches" : "No line matches yet");
  return log.ended ? empty("log", "The task printed nothing") : h("div.loading", {}, "No output yet…");
}

export function logView({ namespace, name }, task, attempt, picker) {
  const subject = { namespace, name, task, attempt };
  const { find } = query();
  const view = live("log", subject, { find }, gather);
  const log = view.data;
  return h("div.log-view", {},
    h("div.log-tools", {},
      picker,
      !log?.absent && search("Search the whole log", "find"),
      spacer(),
      log && !log.ended && h("span.muted", {}, "Following"),
      log && !log.absent && h("a.button", { href: signed("/download", subject), download: true }, "Download")),
    log && !log.absent && warning(log),
    loaded(view, (data) => body(data, queryOf(subject), find)));
}
