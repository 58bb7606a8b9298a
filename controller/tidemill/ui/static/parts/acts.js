// Who acted on a run, a workflow or a backfill.

import { h } from "../lib/dom.js";
import { counted, exactTime } from "../lib/format.js";

const line = ({ at, who, what, note }) => [h("b", {}, who), ` ${what} · `, exactTime(at), note && [" ", h("q", {}, note)]];

/** The latest act, which opens to the earlier ones. */
export function record({ acts, dropped }) {
  const [latest, ...earlier] = acts.toReversed();
  if (!earlier.length) return latest && h("div.acts", {}, line(latest));
  return h("details.acts", {},
    h("summary", {}, line(latest), h("span.muted", {}, ` · ${counted(earlier.length + dropped, "earlier act")}`)),
    h("ul", {},
      earlier.map((act) => h("li", {}, line(act))),
      dropped > 0 && h("li.muted", {}, `${counted(dropped, "older act")} no longer fit.`)));
}
