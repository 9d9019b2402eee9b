// Draws one file's diff, with line numbers. Each line's numbers are the button that comments on it.

import { button, h, put } from "../../dom.js";
import { counted } from "../../format.js";
import { enterAt, roving } from "./roving.js";
import { exactly } from "./text.js";

const SIGNS = { added: "+", removed: "-", same: " " };
const QUOTED = 200;

/** How many characters two lines share at the start and at the end. Nothing, if they have little in common. */
function sharedEnds(one, other) {
  const shortest = Math.min(one.length, other.length);
  let start = 0;
  let end = 0;
  while (start < shortest && one[start] === other[start]) start++;
  while (end < shortest - start && one.at(-1 - end) === other.at(-1 - end)) end++;
  return 3 * (start + end) >= shortest && start + end > 0 ? [start, end] : null;
}

/** Where some lines are replaced by as many, what each pair shares, by the place of both lines. */
function pairsIn(lines) {
  const shared = new Map();
  const kinds = lines.map(({ kind }) => SIGNS[kind] ?? " ").join("");
  for (const { index, 1: removed, 2: added } of kinds.matchAll(/(-+)(\+*)/g)) {
    if (removed.length !== added.length) continue;
    for (let old = index; old < index + removed.length; old++) {
      const ends = sharedEnds([...lines[old].text], [...lines[old + removed.length].text]);
      shared.set(old, ends).set(old + removed.length, ends);
    }
  }
  return shared;
}

function words(text, shared) {
  if (!shared) return exactly(text);
  const characters = [...text];
  const [start, end] = [shared[0], characters.length - shared[1]];
  const piece = (...range) => exactly(characters.slice(...range).join(""));
  return [piece(0, start), start < end && h("mark", piece(start, end)), piece(end)];
}

/** `fetchFrom(start)` gives more of the diff than its `first` stretch. */
export function diff(file, first, fetchFrom, comments) {
  const rows = roving(h("div.rows", { dir: "ltr" }), "button.numbers");
  const footer = h("div.rest");
  let count = 0;

  function editor(about, numbers) {
    const element = comments.editor(about);
    element.addEventListener("leave", () => numbers.focus());
    return element;
  }

  function row({ kind, text, old, new: now, cut }, shared, written) {
    const rest = cut > 0 && h("em", ` … and ${counted(cut, "more character")}, which the download has`);
    if (!SIGNS[kind]) return h(`div.code-line.${kind}`, h("span"), h("span.text", exactly(text), rest));
    const place = { line: now ?? old, is_removed: kind === "removed" };
    function write() {
      if (!element.nextElementSibling?.matches(".comment")) {
        const quote = [...text].slice(0, QUOTED).join("");
        element.after(editor({ file: file.name, version: file.version, ...place, quote }, numbers));
      }
      element.nextElementSibling.querySelector("textarea").focus();
    }
    const label = `Comment on ${place.is_removed ? "removed " : ""}line ${place.line}`;
    const numbers = h(
      "button.numbers",
      { type: "button", tabindex: -1, "aria-label": label, onclick: write },
      h("span", old && `${old}`),
      h("span", now && `${now}`),
    );
    const element = h(
      `div.code-line.${kind}`,
      numbers,
      h("span.text", { "data-sign": SIGNS[kind] }, words(text, shared), rest),
    );
    const here = written.filter(({ line, is_removed }) => line === place.line && is_removed === place.is_removed);
    return [element, here.map((comment) => editor(comment, numbers))];
  }

  function add({ lines, more }) {
    const [shared, written] = [pairsIn(lines), comments.on(file)];
    rows.append(...lines.map((line, place) => row(line, shared.get(place), written)).flat(2));
    const next = rows.querySelectorAll("button.numbers");
    if (!count) enterAt(rows, next[0]);
    count += lines.length;
    const highest = Math.max(...lines.map((line) => Math.max(line.old, line.new)), 100);
    if (highest > 100) rows.style.setProperty("--digits", `${highest}`.length);
    put(footer, more > 0 && [`${counted(more, "more line")} in this diff`, button("Show more", showMore)]);
  }

  async function showMore() {
    const last = [...rows.querySelectorAll("button.numbers")].at(-1);
    add(await fetchFrom(count));
    last?.focus({ preventScroll: true });
  }

  add(first);
  return [rows, footer];
}
