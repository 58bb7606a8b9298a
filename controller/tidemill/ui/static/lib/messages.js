// The operator's messages, as they should read on this page.

import { fullTime, zoneName, zonedTime } from "./format.js";

const TIME_OR_OPTION = /(--[a-z-]+[ =])?\b\d{4}-[01]\d-[0-3]\dT[\d:.]{8,15}Z/g;
const COMMAND = /\btidemill (approve|backfill|cancel|doctor|emit|logs|mark|reject|rerun|resume|run|status|why)\b(?! -n )/g;
/** A first word that is none of these may be somebody's name for a task, which must keep its case. */
const OPENING =
  /^(an|the|there|this|these|that|its?|no|none|nothing|not|all|only|one|some|most|other|you|your|waiting|stored|stopped|counting|cannot|did|whether|task|run|ran|workflow|backfill|item) /;

let subject = {};
/** Each draw says what its page is about: something with a `namespace`, and perhaps a `timezone`. */
export const showMessagesFor = (shown) => (subject = shown);

/** Many of the times are logical dates, so they are in the workflow's zone. One in a command must stay fit to run. */
function inZone(moment, option) {
  const zone = subject.timezone ?? "UTC";
  return option || !Date.parse(moment) ? moment : `${zonedTime(moment, zone, fullTime)} ${zoneName(zone)}`;
}

/** The reader's shell may be in another namespace, which may have a workflow of the same name. */
const inNamespace = (command) => (subject.namespace ? `${command} -n ${subject.namespace}` : command);

/** What follows the first line is a task's own output. */
export const localised = (text) => text.replace(/.*/, (line) => line.replace(TIME_OR_OPTION, inZone).replace(COMMAND, inNamespace));
export const sentence = (text) => localised(text.replace(OPENING, (word) => word[0].toUpperCase() + word.slice(1)));
