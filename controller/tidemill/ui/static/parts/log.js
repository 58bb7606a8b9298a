// One attempt's log. It follows the end until the reader scrolls away.

import { h } from "../lib/dom.js";
import { counted, numeral } from "../lib/format.js";
import { sentence } from "../lib/messages.js";
import { redraw } from "../lib/redraw.js";
import { here, query, queryOf } from "../lib/router.js";
import { live, signed } from "../lib/server.js";
import { button, empty, loaded, notice, search, spacer, warning } from "./basics.js";
import { FINISHED, icon } from "./icons.js";

// Somebody who has scrolled up keeps their lines until this many have gathered.
const MOST_WHILE_READING = 20000;
// Errors among the last lines need no pointing out.
const IN_SIGHT = 5;
let following = true;
let pointedAt = null;

function highlighted(text, find) {
  const at = text.toLowerCase().indexOf(find.toLowerCase());
  return at < 0 ? text : [text.slice(0, at), h("mark", {}, text.slice(at, at + find.length)), text.slice(at + find.length)];
}

/** Only a search reads the log from its start, and so only its lines have numbers. */
function drawn({ number, text, level, isMatch }, key, previous) {
  const { find, errors, line } = query();
  if (!(find || errors || line)) return h("div.line", { key, class: level, "data-key": key }, text || " ");
  const classes = [level, isMatch ? "match" : !line && "context", previous && number > previous.number + 1 && "apart"];
  return h("div.line.numbered", { key, class: classes.filter(Boolean).join(" ") },
    h("a.number", { href: here({ line: number }), "data-number": number, "aria-label": `Show line ${number} in its place` }),
    h("span", {}, isMatch && find ? highlighted(text, find) : text || " "));
}

function gather(before = { lines: [], count: 0 }, batch) {
  const added = batch.lines.map((line, at) => {
    const key = before.count + at;
    return { ...line, key, node: drawn(line, key, batch.lines[at - 1] ?? before.lines.at(-1)) };
  });
  // A full batch may have lost its start, and must not be joined to older lines as if nothing lay between.
  const lines = added.length < batch.most ? [...before.lines, ...added] : added;
  return { ...batch, lines: lines.slice(following ? -batch.most : -MOST_WHILE_READING), count: before.count + added.length };
}

function center(log, line) {
  following = false;
  log.scrollTop = line.offsetTop - log.clientHeight / 3;
}

/** Leads through the errors among the lines that are shown, from the last one up. */
function pointer(log, key) {
  const errors = log.lines.filter((line) => line.level === "bad");
  if (!errors.length || log.lines.slice(-IN_SIGHT).includes(errors[0])) return null;
  const seen = pointedAt?.log === key ? errors.findIndex((line) => line.key === pointedAt.line) : -1;
  const [shown, next] = [errors.at(seen), errors.at(seen < 0 ? -1 : seen - 1)];
  function show({ target }) {
    const element = target.closest(".log-view").querySelector(".log");
    pointedAt = { log: key, line: next.key };
    center(element, element.querySelector(`[data-key="${next.key}"]`));
    redraw();
  }
  const which = errors.length > 1 && h("b.spaced", {}, `Error ${errors.indexOf(shown) + 1} of ${errors.length}`);
  return h("div.log-error", {},
    notice("bad", "alert", h("div.clip", { title: shown.text }, which, h("code", {}, shown.text)),
      button(seen < 0 || errors.length === 1 ? "Show" : "Previous", show, { kind: "small", key: "show" })));
}

function text(log, key, isSearch) {
  const props = {
    key,
    tabindex: 0,
    role: "log",
    "aria-live": "off",
    onscroll: ({ target }) => void (following = target.scrollHeight - target.scrollTop - target.clientHeight < 30),
    after(element) {
      if (!element.seen) element.seen = following = true;
      const chosen = query().line && !element.isCentered && element.querySelector(".match");
      if (chosen) center(element, chosen);
      else if (following && !query().line) element.scrollTop = element.scrollHeight;
      element.isCentered ||= Boolean(chosen);
    },
  };
  const cut = `Only the last ${numeral(log.lines.length)} lines are shown. ${isSearch ? "Narrow the search to see earlier ones." : "Search, Errors and Download cover them all."}`;
  return h("div.log", props, log.count >= log.most && h("div.log-note", {}, cut), log.lines.map((line) => line.node));
}

const searchLink = (href) => href && h("a.button", { href, target: "_blank", rel: "noreferrer" }, "Open in your logging system");

function body(log, key, isSearch) {
  if (log.lines.length) return [!isSearch && pointer(log, key), text(log, key, isSearch)];
  if (log.absent) return empty("log", "No log", sentence(log.absent.split("; the task is")[0]), searchLink(log.link));
  if (log.waiting) return empty("clock", "No log yet", sentence(log.waiting));
  if (isSearch) return empty("search", log.ended ? "No line matches" : "No line matches yet");
  return log.ended ? empty("log", "The log is empty") : h("div.loading", {}, "No output yet…");
}

function progress(log, attempt, { find, errors, line }) {
  if (line) return h("a", { href: here({ line: null }) }, find || errors ? "Back to the matches" : "Back to the end");
  const isLive = !log.ended && attempt.phase && !FINISHED.has(attempt.phase);
  const parts = [(find || errors) && `${counted(log.matches, "line")} found`, !log.ended && (isLive ? "Following" : "Loading…")];
  return h("span.muted.log-state", {}, parts.filter(Boolean).join(" · "));
}

export function logView({ namespace, name }, task, attempt, picker) {
  const subject = { namespace, name, task, attempt: attempt.number };
  const { find, errors, line } = query();
  const wanted = { find, errors, line };
  const view = live("log", subject, wanted, gather);
  const log = view.data;
  const tools = [
    search("Search the whole log", "find", { line: null }),
    h("a.chip", { href: here({ errors: !errors, line: null }), "aria-current": Boolean(errors), title: "Find the errors in the whole log" }, "Errors"),
  ];
  return h("div.log-view", {},
    h("div.log-tools", {},
      picker,
      !log?.absent && tools,
      spacer(),
      log && !log.absent && !log.waiting && !view.outdated && progress(log, attempt, wanted),
      log && !log.absent &&
        h("a.button.square", { href: signed("/download", subject), download: true, title: "Download", "aria-label": "Download" }, icon("download"))),
    log && !log.absent && warning(log),
    loaded(view.outdated ? {} : view, (data) => body(data, queryOf({ ...subject, ...wanted }), Boolean(find || errors || line))));
}
