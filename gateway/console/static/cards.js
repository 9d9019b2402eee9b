// Draws a card with its buttons, for Approvals and for the review of a draft. The chat shares its box for a reason.

import { api } from "./api.js";
import { h } from "./dom.js";
import { picture } from "./files.js";
import { part } from "./parts.js";
import { meta, person, sessionLink, when } from "./widgets.js";

const MAX_REASON = 2000;

/** The box for the reason of a denial, with what was `typed` in it before. */
export function reasonBox(typed) {
  const label = "Reason, if you deny it";
  return h("input", { value: typed, maxlength: MAX_REASON, dir: "auto", placeholder: label, "aria-label": label });
}

/** `decide` gets the function that casts the vote. */
function approval({ id, state, entitled, chat, session, created, picture: name, part: content }, decide) {
  const reason = reasonBox();
  const press = (data) => decide(() => api(`approvals/${id}`, { decision: data.split(":")[0], reason: reason.value }));
  return h(
    "article.approval",
    { tabindex: -1 },
    meta(
      chat ? person(chat) : "No chat",
      when(created),
      sessionLink(session, "Session"),
      state === "waiting" && !entitled && "Others decide this one",
    ),
    name && picture(`approvals/${id}/picture`, name),
    part(content, press, reason),
  );
}

/** Draws a card in the place of an element, with the reason that was typed there, and with the keyboard. */
export function drawCardOver(old, card, decide) {
  const element = approval(card, decide);
  const reason = element.querySelector("input");
  const focused = old.contains(document.activeElement) && document.activeElement;
  if (reason) reason.value = old.querySelector("input")?.value ?? "";
  old.replaceWith(element);
  if (focused) ((focused.matches("input") && reason) || element).focus({ preventScroll: true });
  return element;
}
