// The inbox of waiting approvals. A decided card keeps its place, so that no other card slides under the pointer.

import { watch } from "../api.js";
import { drawCardOver } from "../cards.js";
import { h, put } from "../dom.js";
import { empty, heading } from "../widgets.js";

const MOST_WATCHED = 200;

export default function approvals({ query, signal }) {
  const before = query.get("before") ?? "";
  const cards = h("div.stack.live");
  const trouble = h("p.empty.problem", { hidden: true });
  const paging = h("div.tools");
  const shown = new Map();

  function update({ approvals: changed, gone, older }) {
    trouble.hidden = true;
    for (const id of gone) {
      shown.get(id)?.element.remove();
      shown.delete(id);
    }
    const nothing = before ? "No older request is waiting." : "Nothing is waiting for you.";
    if (!shown.size) put(cards, !changed.length && empty(nothing));
    for (const card of changed) {
      const old = shown.get(card.id);
      if (old?.version === card.version) continue;
      const element = drawCardOver(old?.element ?? cards.appendChild(h("div")), card, (vote) => vote().finally(look));
      shown.set(card.id, { element, version: card.version, isWaiting: card.state === "waiting" });
    }
    put(
      paging,
      older && h("a", { href: `#/approvals?before=${older}` }, "Older requests are waiting too"),
      before && h("a", { href: "#/approvals" }, "Back to the newest"),
    );
  }

  const drawn = () =>
    [...shown]
      .filter(([, card]) => card.isWaiting)
      .slice(0, MOST_WATCHED)
      .map(([id, card]) => `${id}.${card.version}`);
  const look = watch(
    () => `approvals?before=${encodeURIComponent(before)}&drawn=${drawn()}`,
    signal,
    update,
    (error) => (put(trouble, error.message).hidden = false),
  );
  return [heading("Approvals", "Requests from every platform. New ones come at the end.", paging), trouble, cards];
}
