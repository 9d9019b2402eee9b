// The pieces that the pages share.

import { watch } from "./api.js";
import { button, h, put } from "./dom.js";
import { moment, whole } from "./format.js";
import { icon } from "./icons.js";
import { setQuery } from "./place.js";

const LONGEST_FILTER = 200;
const TONES = {
  good: ["ok", "done", "approved", "allow", "connected", "active"],
  bad: ["error", "failed", "failing", "blocked", "block", "denied", "undeliverable", "unknown"],
  warn: ["waiting", "ask", "running", "starting", "capped", "paused"],
};

export const pill = (word) =>
  h(`span.pill.${Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? ""}`, word);
export const when = (at) => (at ? h("time", { title: new Date(at * 1000).toLocaleString() }, moment(at)) : "–");
export const empty = (text) => h("p.empty", text);
/** Stands in the place of what could not be loaded. */
export const failure = (message, retry) => h("div.empty.problem", h("p", message), retry && button("Try again", retry));
export const sessionLink = (id, label) => h("a", { href: `#/sessions/${encodeURIComponent(id)}`, dir: "auto" }, label);

export const person = ({ id, name }) => h("bdi", { title: id }, name || id);

export const iconButton = (name, label, action) =>
  Object.assign(button(icon(name), action, "quiet"), { title: label, ariaLabel: label });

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

/**
 * A row of fields whose values stand in `query` and in the address. `fields` maps each name to a label, or to
 * `{label, type}`, `{label, options}` or `{label, clean}`, where `clean` gives what may be kept of the text.
 * `onchange` gets the name, once typing has paused.
 */
export function filters(query, onchange, fields) {
  let typing;
  function field([name, given]) {
    const { label, type = "search", options, clean = String } = typeof given === "string" ? { label: given } : given;
    function changed({ target }) {
      setQuery({ [name]: clean(target.value.trim()) }, query);
      clearTimeout(typing);
      typing = setTimeout(() => target.isConnected && onchange(name), type === "search" && !options ? 200 : 0);
    }
    const input = { type, name, dir: "auto", maxlength: LONGEST_FILTER, placeholder: label, "aria-label": label };
    const control = options ? select(label, options, changed) : h("input", { ...input, oninput: changed });
    control.value = query.get(name) ?? "";
    return type === "date" ? h("label.dated", h("span", label), control) : control;
  }
  return h("div.tools.filters", { role: "search" }, Object.entries(fields).map(field));
}

export const list = (rows, whenNone) => (rows.length ? h("div.list", rows) : empty(whenNone));

/** Says which `page` rows of `count` are shown, if not all. `from` shows those from another `start`. */
export const pager = ({ start, page, count }, from) =>
  count > page &&
  h(
    "div.buttons.pager",
    start > 0 && button("Previous", () => from(Math.max(0, start - page))),
    start + page < count && button("Next", () => from(start + page)),
    meta(`${whole(start + 1)} to ${whole(Math.min(start + page, count))} of ${whole(count)}`),
  );

/** A row that opens. Its key lets it stay open when the page is drawn again. */
export const fold = (key, summary, ...body) =>
  h("details", { "data-key": key }, h("summary.row", summary), h("div.inside", body));

/** The controls in an element, each with a name that a redraw keeps: its row's key, and its place in that row. */
function controlsIn(element) {
  const counts = new Map();
  return [...element.querySelectorAll("a, button, summary, input, select, textarea")].map((control) => {
    const row = control.closest("[data-key]")?.dataset.key ?? "";
    counts.set(row, (counts.get(row) ?? 0) + 1);
    return { control, name: row ? `${row} ${counts.get(row)}` : `${counts.get(row)} ${control.textContent}` };
  });
}

/** Fills an element anew, keeping what was open and where the keyboard was. */
export function redraw(element, ...children) {
  const focused = controlsIn(element).find(({ control }) => control === document.activeElement)?.name;
  const wasOpen = new Map([...element.querySelectorAll("details")].map((each) => [each.dataset.key, each.open]));
  put(element, children);
  for (const each of element.querySelectorAll("details")) each.open = wasOpen.get(each.dataset.key) ?? each.open;
  if (focused === undefined) return;
  const successor = controlsIn(element).find(({ name }) => name === focused)?.control;
  (successor ?? element.closest("main"))?.focus({ preventScroll: true });
}

/** An element that shows `draw(data)` and keeps it current, and a function that looks again at once. */
export function live(path, signal, draw) {
  const element = h("div.stack.live");
  const failed = (error) => put(element, failure(error.message));
  return [element, watch(path, signal, (data) => redraw(element, draw(data)), failed)];
}

/** Like `live`, for a listing that comes a page at a time. `draw` gets a pager too. Also gives a way to page one. */
export function paged(route, query, signal, draw) {
  function from(start) {
    setQuery({ start: start || "" }, query);
    return look();
  }
  const path = () => `${route}?${query}`;
  const [element, look] = live(path, signal, (data) => draw(data, pager(data, from)));
  return [element, look, () => from(0)];
}
