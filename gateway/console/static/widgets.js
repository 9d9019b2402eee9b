// The pieces that the report pages share.

import { watch } from "./api.js";
import { h, put } from "./dom.js";
import { moment } from "./format.js";

const TONES = {
  good: ["ok", "done", "approved", "allow", "connected", "active"],
  bad: ["error", "failed", "failing", "blocked", "block", "denied", "undeliverable", "unknown"],
  warn: ["waiting", "ask", "running", "starting", "capped", "paused"],
};

export const pill = (word) =>
  h(`span.pill.${Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? ""}`, word);
export const when = (at) => (at ? h("time", { title: new Date(at * 1000).toLocaleString() }, moment(at)) : "–");
export const empty = (text) => h("p.empty", text);
export const sessionLink = (id, label) => h("a", { href: `#/sessions/${encodeURIComponent(id)}`, dir: "auto" }, label);

/** Pieces of text side by side. Each keeps its own direction. */
export const meta = (...pieces) =>
  h(
    "div.meta",
    pieces.filter(Boolean).map((piece) => h("bdi", piece)),
  );

export const stats = (figures) =>
  h(
    "dl.stats",
    Object.entries(figures).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export const heading = (title, about, ...tools) =>
  h("header.heading", h("div", h("h1", { dir: "auto" }, title), h("div.about", about)), h("div.tools", tools));

export const select = (label, options, onchange) =>
  h(
    "select",
    { "aria-label": label, onchange },
    Object.entries(options).map(([value, text]) => new Option(text, value)),
  );

export const list = (rows, whenNone) => (rows.length ? h("div.list", rows) : empty(whenNone));

/** A row that opens. Its key lets it stay open when the page is drawn again. */
export const fold = (key, summary, ...body) =>
  h("details", { "data-key": key }, h("summary.row", summary), h("div.inside", body));

/** Fills an element anew, keeping what was open and where the keyboard was. */
export function redraw(element, ...children) {
  const focusable = () => [...element.querySelectorAll("a, button, summary")];
  const focused = focusable().indexOf(document.activeElement),
    label = document.activeElement.textContent;
  const open = new Set([...element.querySelectorAll("details[open]")].map((each) => each.dataset.key));
  put(element, children);
  for (const each of element.querySelectorAll("details")) each.open = open.has(each.dataset.key);
  if (focusable()[focused]?.textContent === label) focusable()[focused].focus({ preventScroll: true });
}

/** An element that shows `draw(data)` and keeps it current, and a function that looks again at once. */
export function live(path, signal, draw) {
  const element = h("div.stack");
  const failed = (error) => put(element, empty(error.message));
  return [element, watch(path, signal, (data) => redraw(element, draw(data)), failed)];
}
