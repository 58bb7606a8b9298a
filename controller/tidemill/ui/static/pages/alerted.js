// Where an alert's link lands: it goes on to the run that is meant.

import { redraw } from "../lib/redraw.js";
import { runUrl, workflowUrl } from "../lib/router.js";
import { live } from "../lib/server.js";
import { loaded } from "../parts/basics.js";
import { toast } from "../parts/overlays.js";

/** Each with what to say once it has passed. */
export const TROUBLES = new Map([
  ["failed", "No failed run is left. It has been rerun, marked or pruned."],
  ["late", "No run is late any more."],
  ["starting", "No task is starting any more."],
]);

export const alertedPage = (workflow, trouble) =>
  loaded(live("alerted", { ...workflow, trouble }), ({ run, task }) => {
    history.replaceState(null, "", run ? runUrl(run, task ?? undefined) : workflowUrl(workflow));
    if (!run) toast(TROUBLES.get(trouble));
    redraw();
  });
