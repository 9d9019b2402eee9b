// Says what has become of a card and of the comments on its draft, and on what terms the agent takes more.

import { h } from "../../dom.js";
import { fold, person } from "../../widgets.js";

const ENDINGS = {
  approved: "This card was approved.",
  denied: "This card was denied.",
  expired: "This card has expired, and its chat was told how to get a new one.",
  cancelled: "This card no longer counts.",
  undeliverable: "This card could not be delivered.",
};

/** One line on what has become of the card, and the way on. */
export function news(id, { state, newer, revision }) {
  const isOnThisCard = revision?.card === id;
  const progress = {
    queued: "The comments wait for the agent.",
    working: "The agent is revising the draft.",
    asking: ["The agent needs an ", h("a", { href: "#/approvals" }, "approval"), " or an answer before it can go on."],
    done: state === "waiting" && isOnThisCard && "The agent has answered, and the draft is as it was.",
    failed: isOnThisCard && "The agent did not finish with the comments.",
  }[revision?.state];
  const label = newer?.is_same_draft ? "Review the newer card" : "Review this session's latest draft";
  const link = newer && h("a", { href: `#/review/${newer.id}?since=${id}` }, label);
  const sentences = [ENDINGS[state], link ?? progress].filter(Boolean);
  return (
    sentences.length > 0 &&
    h(
      "p",
      sentences.map((sentence) => [sentence, " "]),
    )
  );
}

/** The comments that were sent on this card or that led to it. The next card has the agent's answer itself. */
export function exchange(id, { newer, revision }) {
  if (!revision || (newer && revision.card !== id)) return null;
  const { by, comments, answer, card } = revision;
  const sent = fold("sent", h("span.main", h("span", "Comments from ", person(by))), h("p.prose", comments));
  const answered = answer && card === id && h("div.commit", h("p.about", "The agent answered"), h("p.prose", answer));
  return h("div.list", sent, answered);
}

export function termsInWords({ terms, has_chat: hasChat }) {
  if (terms.closed) return terms.closed;
  return [
    terms.is_anothers
      ? "The agent revises the draft in your name. It is someone else's, so your grants and logins are not used."
      : "The agent revises the draft in your name and with your rights.",
    hasChat && " The chat that the draft comes from sees your comments.",
    terms.makes_an_author &&
      h("strong", " If it changes anything, you become an author, and only someone else can approve it."),
  ];
}
