// Draws one message of the chat.

import { api } from "./api.js";
import { button, h } from "./dom.js";
import { bytes, moment } from "./format.js";
import { picture, withUrl } from "./files.js";
import { icon } from "./icons.js";
import { part } from "./parts.js";

const PICTURE = /\.(png|jpe?g|gif|webp)$/i;

function offered({ name, size, picture: sides }, path) {
  const save = () => withUrl(path, (href) => h("a", { href, download: name }).click());
  return [
    (sides || PICTURE.test(name)) && picture(path, name, sides),
    button([icon("file"), h("bdi", name), h("small", bytes(size))], save, "file"),
  ];
}

export const attached = (name) => h("span.file", icon("file"), h("bdi", name));

export function message({ id, at, mine, quote, files, part: content }, thread, reply) {
  const press = (data) => api(`chat/clicks?thread=${thread}`, { message: id, data });
  const text = content.blocks.map((block) => block.spans.map((span) => span.text).join("")).join(" ");
  return h(
    `article.message.${mine ? "mine" : ""}`,
    { "aria-label": mine ? "You" : "Sayso" },
    quote && h("p.quote", { dir: "auto" }, quote),
    content.blocks.length && part(content, press),
    files.map((file) => (mine ? attached(file.name) : offered(file, `chat/files/${id}?thread=${thread}`))),
    h("footer", h("time", moment(at)), text && button("Reply", () => reply({ id, text }), "link")),
  );
}
