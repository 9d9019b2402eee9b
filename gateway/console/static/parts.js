// Draws a message's blocks and buttons. The daemon has already parsed the Markdown.

import { button, h, put } from "./dom.js";

const TAGS = { bold: "strong", italic: "em", strike: "s", code: "code" };
const TIME_TO_READ = 500;
const TIME_TO_NOTICE = 2000;
/** An address in running text, without the punctuation after it. Brackets count only in pairs. */
const BARE_ADDRESS = /(https?:\/\/(?:[!#-'*-;=?-Z_a-z~]|\([!-'*-~]{0,200}\)){1,2000}(?<![.,;:!?'*]))/;
const INDENT = 4;
const BOX = "[ ] ".length;

const outward = (url, label) => h("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, label);
const withLinks = (text) => text.split(BARE_ADDRESS).map((piece, place) => (place % 2 ? outward(piece, piece) : piece));
const textOf = (spans) => spans.map((each) => each.text).join("");

/** Only a card may link into the console, since no model writes one. */
function span({ text, styles, url }, inCard) {
  const words = url || inCard || styles.includes("code") ? text : withLinks(text);
  const styled = styles.reduce((inner, style) => h(TAGS[style], { dir: style === "code" && "ltr" }, inner), words);
  if (inCard && /^#\/review\/[\w-]+$/.test(url)) return h("a", { href: url }, styled);
  return /^(https?:\/\/|mailto:)/i.test(url) ? outward(url, styled) : styled;
}

const KINDS_OF_LINE = { "+": "added", "-": "removed", "@": "hunk" };

function diffLines(text) {
  let owed = 0; // Lines that the hunk has yet to give of both sides. Until then, "--- x" is a removed line.
  return text.split("\n").map((line) => {
    const hunk = line.match(/^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/);
    const kind = owed <= 0 && /^(\+\+\+|---) /.test(line) ? "name" : KINDS_OF_LINE[line[0]];
    if (hunk) owed = Number(hunk[1] ?? 1) + Number(hunk[2] ?? 1);
    else owed -= { "+": 1, "-": 1, " ": 2 }[line[0]] ?? 0;
    return h(`span.line.${kind ?? ""}`, `${line}\n`);
  });
}

/** Lines wrap, so that nothing can hide beyond the edge. Only a table that is laid out as text scrolls. */
export function code(text, language = "", wrap = true) {
  if (language === "diff") return h("pre.diff", { dir: "ltr" }, diffLines(text.replace(/\n$/, "")));
  return h(wrap ? "pre" : "pre.table", { dir: "ltr", tabindex: !wrap && 0 }, text);
}

function copyable(text, language) {
  const shown = code(text, language, !/^.*\n─+┼/.test(text));
  async function copy() {
    if (!navigator.clipboard) {
      getSelection().selectAllChildren(shown);
      return { answer: "Browsers let only an HTTPS page copy. The code is selected for you to do it." };
    }
    await navigator.clipboard.writeText(text);
    put(control, "Copied");
    setTimeout(() => put(control, "Copy"), TIME_TO_NOTICE);
  }
  const control = button("Copy", copy, "quiet");
  return h("figure.code", h("figcaption", h("span", language), control), shown);
}

function table({ alignments, rows: [headings, ...rows] }) {
  const cell = (tag, spans, column) =>
    h(
      `${tag}.${alignments[column] ?? ""}`,
      { dir: "auto", scope: tag === "th" && "col" },
      spans.map((each) => span(each)),
    );
  const row = (tag, cells) =>
    h(
      "tr",
      cells.map((spans, column) => cell(tag, spans, column)),
    );
  const body = rows.map((cells) => row("td", cells));
  const region = { tabindex: 0, role: "region", "aria-label": "Table" };
  return h("div.grid", region, h("table", h("thead", row("th", headings)), h("tbody", body)));
}

/** The box takes the place of the characters that stand for it. */
function task([first, ...rest], checked) {
  const box = h("input", { type: "checkbox", checked, disabled: true, "aria-label": checked ? "Done" : "Not done" });
  return [box, [{ ...first, text: first.text.slice(BOX) }, ...rest].map((each) => span(each))];
}

/** The page's own title is its h1. A card shows every character of its call, and so never a table that scrolls. */
function block({ kind, spans, language, tight, level, grid, checked, is_rule: isRule }, inCard) {
  if (kind === "code" && inCard) return code(textOf(spans), language);
  if (kind === "code") return grid ? table(grid) : copyable(textOf(spans), language);
  if (isRule) return h("hr");
  const tag = kind === "heading" ? `h${Math.min((level || 2) + 1, 6)}` : "p";
  const words = typeof checked === "boolean" ? task(spans, checked) : spans.map((each) => span(each, inCard));
  return h(`${tag}.${tight ? "tight" : ""}`, { dir: inCard ? "ltr" : "auto" }, words);
}

/** A marker that may mean something, such as a minus, is shown as it was written. */
function listItem(marker, isTask) {
  const number = marker.match(/^\d+/)?.[0];
  const item = h(`li.${isTask && !number ? "task" : ""}`, { value: number });
  if (marker !== "•" && marker !== `${Number(number)}.`) item.style.listStyleType = `"${marker} "`;
  return item;
}

/** Blocks come one after another, each with its indent and marker. This puts them into their quotes and lists. */
function nested(blocks, inCard) {
  const drawn = document.createDocumentFragment();
  let outer = drawn;
  /** The item that is open at each depth. */
  const items = [];

  function openItem(depth, marker, isTask) {
    const tag = /^\d/.test(marker) ? "ol" : "ul";
    const [previous] = items.splice(depth);
    let list = previous?.parentElement;
    if (list?.localName !== tag) (items.at(-1) ?? outer).append((list = h(tag)));
    items.push(list.appendChild(listItem(marker, isTask)));
  }

  for (const each of blocks) {
    const marker = each.prefix.trim();
    const depth = Math.floor(each.prefix.search(/\S|$/) / INDENT);
    const goesOn = items.length > 0 && each.tight;
    if (!goesOn) items.length = 0;
    const isQuoteInItem = goesOn && !marker && each.quoted && outer === drawn;
    if (each.quoted !== (outer !== drawn) && !isQuoteInItem) {
      outer = each.quoted ? drawn.appendChild(h("blockquote")) : drawn;
      items.length = 0;
    }
    if (marker) openItem(depth, marker, typeof each.checked === "boolean");
    else if (each.prefix) items.splice(depth + 1);
    const element = block(each, inCard);
    (items.at(-1) ?? outer).append(isQuoteInItem ? h("blockquote", element) : element);
  }
  for (const list of drawn.querySelectorAll("ul, ol, blockquote")) list.dir = inCard ? "ltr" : directionOf(list);
  return drawn;
}

/** `dir="auto"` skips the children that have a direction of their own, which all paragraphs do. */
function directionOf(element) {
  const letter = element.textContent.match(/\p{L}/u)?.[0] ?? "";
  return /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]/.test(letter) ? "rtl" : "ltr";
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
    nested(blocks, Boolean(card)),
    controls.length && [extra, h("div.buttons", controls)],
  );
}
