// The address holds all that says what is shown.

import { redraw } from "./redraw.js";

export function queryOf(values) {
  const text = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const query = () => Object.fromEntries(new URLSearchParams(location.search));
export const here = (changes) => location.pathname + queryOf({ ...query(), ...changes });

/** Changes that forget what was chosen in a tab of the task's panel, and in the whole panel. */
export const WITHIN_TAB = { find: null, errors: null, line: null, path: null, state: null, limit: null };
export const NO_TASK = { ...WITHIN_TAB, task: null, attempt: null, show: null };

export const workflowUrl = ({ namespace, name }, tab) => `/workflows/${namespace}/${name}${tab ? `/${tab}` : ""}`;
export const datasetUrl = ({ namespace, name }) => `/datasets/${namespace}/${name}`;
/** With no task, it leads to the one that needs a look. */
export const runUrl = (run, task = run.failed ?? run.asking) => `/runs/${run.namespace}/${run.name}${queryOf({ uid: run.uid, task })}`;

export function go(url) {
  const from = location.pathname;
  history.pushState(null, "", url);
  if (from !== location.pathname) scrollTo(0, 0);
  redraw();
}

/** Changes the query with no new step for the Back button. */
export function refine(changes) {
  history.replaceState(null, "", here(changes));
  redraw();
}

addEventListener("popstate", redraw);
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
