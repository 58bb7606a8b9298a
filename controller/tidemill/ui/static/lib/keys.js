// Keyboard shortcuts. Everything also works with Tab and Enter.

import { NO_TASK, go, query, refine } from "./router.js";

export const SHORTCUTS = [
  ["/", "Search"],
  ["j k", "Next and previous row or task"],
  ["g w", "Go to workflows"],
  ["g d", "Go to datasets"],
  ["Esc", "Close the dialog or the task"],
  ["?", "Show these keys"],
];

function step(by) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const at = stops.indexOf(document.activeElement);
  stops[at < 0 ? 0 : at + by]?.focus();
}

export function listenForKeys(showHelp) {
  let previous;
  const actions = {
    "/": () => [...document.querySelectorAll("input[type=search]")].at(-1)?.focus(),
    j: () => step(1),
    k: () => step(-1),
    gw: () => go("/"),
    gd: () => go("/datasets"),
    Escape: () => query().task && refine(NO_TASK),
    "?": showHelp,
  };
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (event.target.matches("input, textarea, select")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const action = actions[previous + event.key] ?? actions[event.key];
    previous = event.key;
    if (action) {
      event.preventDefault();
      action();
    }
  });
}
