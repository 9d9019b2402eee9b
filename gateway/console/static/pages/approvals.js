// The inbox of waiting approvals. A decided card keeps its place, so that no other card slides under the pointer.

import { api, watch } from "../api.js";
import { h, put } from "../dom.js";
import { picture } from "../files.js";
import { part } from "../parts.js";
import { empty, heading, meta, sessionLink, when } from "../widgets.js";

export default function approvals({ signal }) {
  const cards = h("div.stack"),
    shown = new Map();

  function draw({ id, state, entitled, chat, session, created, picture: name, part: content }, typed) {
    const label = "Reason, if you deny it";
    const reason = h("input", { value: typed, maxlength: 2000, dir: "auto", placeholder: label, "aria-label": label });
    const vote = (data) => api(`approvals/${id}`, { decision: data.split(":")[0], reason: reason.value }).finally(look);
    return h(
      "article.approval",
      { tabindex: -1 },
      meta(
        chat ?? "No chat",
        when(created),
        sessionLink(session, "Session"),
        state === "waiting" && !entitled && "Others decide this one",
      ),
      name && picture(`approvals/${id}/picture`, name),
      part(content, vote, reason),
    );
  }

  function update({ approvals: found }) {
    if (!shown.size) put(cards, !found.length && empty("Nothing is waiting for you."));
    for (const card of found) {
      const json = JSON.stringify(card),
        old = shown.get(card.id);
      if (old?.json === json) continue;
      const element = draw(card, old?.element.querySelector("input")?.value);
      const focused = old?.element.contains(document.activeElement);
      if (old) old.element.replaceWith(element);
      else cards.append(element);
      if (focused) element.focus({ preventScroll: true });
      shown.set(card.id, { element, json, waiting: card.state === "waiting" });
    }
  }

  const waiting = () =>
    [...shown]
      .filter(([, card]) => card.waiting)
      .slice(0, 200)
      .map(([id]) => id);
  const look = watch(
    () => `approvals?also=${waiting()}`,
    signal,
    update,
    (error) => put(cards, empty(error.message)),
  );
  return [heading("Approvals", "Requests from every platform, oldest first."), cards];
}
