// Draws one message of the chat: one that the daemon has, or one that is still on its way there.

import { api } from "../../api.js";
import { reasonBox } from "../../cards.js";
import { button, h } from "../../dom.js";
import { bytes } from "../../format.js";
import { download, picture } from "../../files.js";
import { icon } from "../../icons.js";
import { hideLinks } from "./links.js";
import { part } from "../../parts.js";
import { when } from "../../widgets.js";

const PICTURE = /\.(png|jpe?g|gif|webp)$/i;

const attached = (name) => h("span.file", icon("file"), h("bdi", name));

function offered({ name, size, picture: sides }, path, isPicture) {
  const save = () => download(path, name);
  return [
    isPicture && picture(path, name, sides),
    button([icon("file"), h("bdi", name), h("small", bytes(size))], save, "file"),
  ];
}

/** A card gets a box for the reason of a denial. `typed` is what stood in it before the card was drawn again. */
function content(id, drawn, thread, typed) {
  const click = (data) => api(`chat/clicks?thread=${thread}`, { message: id, data });
  if (!drawn.card) return part(drawn, click);
  const reason = reasonBox(typed);
  function press(data) {
    const given = hideLinks(reason.value.trim());
    return given && data.startsWith("deny:")
      ? api(`approvals/${drawn.card}`, { decision: "deny", reason: given })
      : click(data);
  }
  const card = part(drawn, press, reason);
  reason.onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing && reason.value.trim()) card.querySelector("button.danger").click();
  };
  return card;
}

export function message({ id, at, mine, quote, files, part: drawn }, { thread, reply, typed }) {
  const text = drawn.blocks.map((block) => block.spans.map((span) => span.text).join("")).join(" ");
  function file(note, number) {
    if (mine && !note.is_kept) return attached(note.name);
    const isPicture = note.picture || (!mine && PICTURE.test(note.name));
    return offered(note, `chat/files/${id}?thread=${thread}&number=${number}`, isPicture);
  }
  return h(
    `article.message.${mine ? "mine" : ""}`,
    { "aria-label": mine ? "You" : "Sayso" },
    quote && h("p.quote", { dir: "auto" }, quote),
    drawn.blocks.length && content(id, drawn, thread, typed),
    files.map(file),
    h("footer", when(at), text && button("Reply", () => reply({ id, text }), "link")),
  );
}

export function unsentMessage({ text, fileNames, refusal, isOnlyHere }, { edit, discard }) {
  const state = refusal
    ? [h("span.problem", `Not sent: ${refusal}`), button("Edit", edit, "link"), button("Discard", discard, "link")]
    : `Sending…${isOnlyHere ? " Keep this tab open until it is sent." : ""}`;
  return h(
    `article.message.mine.unsent.${refusal ? "refused" : ""}`,
    { "aria-label": "You" },
    text && h("div.part", h("p", { dir: "auto" }, text)),
    fileNames.map(attached),
    h("footer", state),
  );
}
