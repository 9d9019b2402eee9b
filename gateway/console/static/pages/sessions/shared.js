// What the list of sessions and a session's own page have in common.

import { keptByTab, watch } from "../../api.js";
import { h } from "../../dom.js";
import { withQuery } from "../../place.js";

/** What each kind of session is called: one of them, and several. */
export const KINDS = {
  conversation: ["Conversation", "Conversations"],
  task: ["Task", "Tasks"],
  job: ["Job", "Jobs"],
  workflow: ["Workflow", "Workflows"],
  webhook: ["Webhook", "Webhooks"],
  handler: ["Handler", "Handlers"],
  review: ["Review", "Background reviews"],
  question: ["Question", "Questions from code"],
  held: ["Protected files", "Protected files"],
  admission: ["Access request", "Access requests"],
};

export const titleOf = ({ title }) => title || "Nothing said yet";

/** Text in pieces, of which those that a search found are marked. */
export const marked = (pieces) => pieces.map(([text, isMarked]) => (isMarked ? h("mark", text) : text));

/** The address of a session, or with no id of the list. Empty values are left out. */
export const address = (id, values = {}) => withQuery(`#/sessions${id ? `/${encodeURIComponent(id)}` : ""}`, values);

/** The search from which the person came to a session. */
export const lastList = {
  get: () => keptByTab.get("session list") ?? "#/sessions",
  set: (hash) => keptByTab.set("session list", hash),
};

/** Like `watch`, but it ends once `draw` returns true. Returns a function that calls it off. */
export function watchUntil(path, signal, draw, fail) {
  const ending = new AbortController();
  watch(
    () => path,
    AbortSignal.any([signal, ending.signal]),
    (data) => draw(data) && ending.abort(),
    fail,
  );
  return () => ending.abort();
}
