// The frame around every page, and which page the address means.

import { h, render } from "./lib/dom.js";
import { SHORTCUTS, listenForKeys } from "./lib/keys.js";
import { showMessagesFor } from "./lib/messages.js";
import { drawWith, redraw } from "./lib/redraw.js";
import { closeUnused, isLost, live, signOut } from "./lib/server.js";
import { choose, settings, zones } from "./lib/settings.js";
import { datasetPage, datasetsPage } from "./pages/datasets.js";
import { runPage } from "./pages/run.js";
import { workflowPage } from "./pages/workflow.js";
import { workflowsPage } from "./pages/workflows.js";
import { button, empty, notice, options, spacer } from "./parts/basics.js";
import { icon } from "./parts/icons.js";
import { openDialog, overlays, toast } from "./parts/overlays.js";

const zoneOptions = options(zones);
const themeOptions = ["Auto", "Light", "Dark"].map((name) => h("option", { value: name.toLowerCase() }, `${name} theme`));

function page([section, namespace, name, tab]) {
  if (!section) return workflowsPage();
  if (section === "datasets") return name ? datasetPage({ namespace, name }) : datasetsPage();
  if (section === "workflows" && name) return workflowPage({ namespace, name }, tab);
  if (section === "runs" && name) return runPage({ namespace, name });
  return empty("search", "There is no such page", h("a.button", { href: "/" }, "Go to workflows"));
}

function showKeys() {
  const line = ([keys, effect]) => h("div.shortcut", {}, h("span", {}, keys.split(" ").map((key) => h("kbd", {}, key))), effect);
  openDialog({ title: "Keyboard", body: () => SHORTCUTS.map(line) });
}

function header(section, session) {
  const link = (href, symbol, text, isCurrent) => h("a", { href, "aria-current": isCurrent && "page" }, icon(symbol), text);
  const setting = (name, label, choices) =>
    h("select.quiet", { "aria-label": label, title: label, value: settings[name], onchange: (event) => choose(name, event.target.value) }, choices);
  return h("header.top", {},
    h("a.brand", { href: "/" }, h("img", { src: "/static/icon.svg", alt: "" }), "Tidemill"),
    h("nav", { "aria-label": "Sections" },
      link("/", "flow", "Workflows", section !== "datasets"),
      link("/datasets", "data", "Datasets", section === "datasets")),
    spacer(),
    session && !session.person && h("span.muted.scope", {}, session.namespace ? `Namespace ${session.namespace}` : "All namespaces"),
    setting("zone", "Time zone", zoneOptions),
    setting("theme", "Theme", themeOptions),
    button("?", showKeys, { kind: "quiet square", "aria-label": "Keyboard shortcuts" }),
    session?.person && account(session));
}

function account({ person, groups }) {
  const leave = () => signOut().then((fault) => fault && toast(fault));
  return [h("span.clip.person", { title: [person, ...groups].join("\n") }, person), button("Sign out", leave, { kind: "quiet" })];
}

function blindness({ person, groups }) {
  const text = `Your roles show no workflows. To see a namespace, have the role view bound there to ${person} or to one of your groups: ${groups.join(", ")}.`;
  return h("div.stale", { role: "status" }, notice("warn", "alert", text));
}

function staleness(session) {
  const text = isLost()
    ? session?.person
      ? "Not connected, so this page is not live. It keeps trying."
      : "Not connected to tidemill ui, so this page is not live. If it was restarted, open the address that it printed."
    : session?.trouble && `This page may be out of date: ${session.trouble}`;
  return text && h("div.stale", { role: "alert" }, notice("warn", "alert", text));
}

drawWith(() => {
  const path = location.pathname.split("/").filter(Boolean);
  const session = live("session").data;
  showMessagesFor({});
  document.documentElement.dataset.theme = settings.theme;
  render(document.getElementById("app"),
    header(path[0], session),
    staleness(session),
    session?.blind && blindness(session),
    h("main", { key: path.slice(0, 3).join("/") }, page(path)),
    overlays());
  closeUnused();
});
listenForKeys(showKeys);
// Durations and "5m ago" change with no news from the server.
setInterval(redraw, 1000);
