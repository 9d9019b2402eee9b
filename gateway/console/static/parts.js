// Draws a message's blocks and buttons. The daemon has already parsed the Markdown.

import { button, h } from "./dom.js";

const TAGS = { bold: "strong", italic: "em", strike: "s", code: "code" };
const TIME_TO_READ = 500;

/** Only a card may link into the console, since no model writes one. */
function span({ text, styles, url }, inCard) {
  const styled = styles.reduce((inner, style) => h(TAGS[style], { dir: style === "code" && "ltr" }, inner), text);
  if (inCard && /^#\/review\/[\w-]+$/.test(url)) return h("a", { href: url }, styled);
  if (!/^(https?:\/\/|mailto:)/i.test(url)) return styled;
  return h("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, styled);
}

function diffLines(text) {
  let inHunk = false; // Within a hunk, "--- x" is a removed line and not a file's name.
  return text.split("\n").map((line) => {
    inHunk ||= line.startsWith("@@");
    const kind =
      !inHunk && /^(\+\+\+|---) /.test(line) ? "name" : { "+": "added", "-": "removed", "@": "hunk" }[line[0]];
    return h(`span.line.${kind ?? ""}`, `${line}\n`);
  });
}

/** Lines wrap, so that nothing can hide beyond the edge. Only a table scrolls. */
export function code(text, language = "", wrap = true) {
  if (language === "diff") return h("pre.diff", { dir: "ltr" }, diffLines(text.replace(/\n$/, "")));
  return h(wrap ? "pre" : "pre.table", { dir: "ltr", tabindex: !wrap && 0 }, text);
}

function block({ kind, spans, language, prefix, quoted, tight }, inCard) {
  const text = spans.map((each) => each.text).join("");
  const drawn =
    kind === "code"
      ? code(text, language, inCard || !/^.*\n─+┼/.test(text))
      : h(kind === "heading" ? "h3" : "p", { dir: inCard ? "ltr" : "auto" }, spans.map((each) => span(each, inCard)));
  if (prefix) {
    drawn.classList.add("item");
    drawn.dataset.marker = prefix.trim();
    drawn.style.setProperty("--depth", Math.floor(prefix.match(/^ */)[0].length / 4));
  }
  drawn.classList.toggle("quoted", quoted);
  drawn.classList.toggle("tight", tight);
  return drawn;
}

/** A card that slides under the pointer can't be pressed until there was time to see it. */
function guarded(element) {
  element.disabled = true;
  setTimeout(() => (element.disabled = false), TIME_TO_READ);
  return element;
}

export function part({ blocks, buttons, card }, press, extra) {
  const controls = buttons.map(({ label, data, style }) => guarded(button(label, () => press(data), style)));
  return h(
    card ? `section.part.card.${controls.length ? "open" : ""}` : "div.part",
    { "aria-label": card && "Approval request" },
    blocks.map((each) => block(each, Boolean(card))),
    controls.length && [extra, h("div.buttons", controls)],
  );
}
