// The files of a draft: a list of them all, and beside it the diffs of a few at a time.

import { api } from "../../api.js";
import { button, h, put } from "../../dom.js";
import { counted, whole } from "../../format.js";
import { setQuery } from "../../place.js";
import { empty, failure, filters, pager } from "../../widgets.js";
import { diff } from "./diff.js";
import { pictures } from "./pictures.js";
import { enterAt, roving } from "./roving.js";
import { exactly } from "./text.js";

const AT_A_TIME = 20;
const LETTERS = { new: "A", changed: "M", deleted: "D" };
const KINDS = {
  "": ["All files", () => true],
  revised: ["Revised files", (file) => file.is_revised],
  warned: ["With a warning", (file) => file.stands_out],
  new: ["New", (file) => file.change === "new"],
  changed: ["Changed", (file) => file.change === "changed"],
  deleted: ["Deleted", (file) => file.change === "deleted"],
};

const counts = ({ counts: lines }) =>
  lines && h("span.counts", h("span.plus", `+${whole(lines[0])}`), " ", h("span.minus", `-${whole(lines[1])}`));

/** Why there are no lines to show. */
function withoutDiff({ remarks, counts: lines }) {
  if (remarks.includes("binary")) return "A binary file. Its content is not shown.";
  if (remarks.includes("not shown")) return "It is too large to show, or can't be read, so it is unreviewed.";
  if (remarks.includes("a masked secret changes")) return "Only a secret changes, and that is masked.";
  return lines ? "No line changes." : "Only what is noted above changes.";
}

function notListed({ bulk, unlisted, left_out: leftOut, earlier }) {
  const note = (title, lines) =>
    lines.length > 0 && h("div.aside", h("strong", title), h("pre", { dir: "ltr" }, lines.join("\n")));
  return [
    unlisted > 0 &&
      h("p.aside", h("strong", `This list lacks ${counted(unlisted, "more file")}, which only the download has.`)),
    note("Counted and not listed, so applied unreviewed", bulk),
    note(`No longer in the draft, since the card ${earlier?.short_id}`, leftOut),
  ];
}

/** Gives the element, and ways to go to a file: by its place in the listing, or a step from the current one. */
export function filesView({ id, contents, query, comments, signal }) {
  const files = contents.files.map((file, place) => ({ ...file, place }));
  const index = roving(h("div.file-index", { role: "group", "aria-label": "Files", onclick: clicked }), "button");
  const tally = h("p.about", { role: "status" });
  const diffs = h("div.file-diffs", { onfocusin: entered });
  let matching = [];
  let shown = [];
  let current = files[query.get("file")] ?? null;
  let loading = new AbortController();

  function entry(file) {
    const cut = file.name.lastIndexOf("/", file.name.length - 2) + 1;
    return h(
      "button",
      { type: "button", tabindex: -1, title: file.name, "data-place": file.place },
      h(`span.letter.${file.change}`, { title: file.change }, LETTERS[file.change]),
      h("span.folder", file.name.slice(0, cut)),
      h("span.name", file.name.slice(cut)),
      file.stands_out && h("span.flag", { title: "It has a warning" }, "!"),
      file.is_revised && h("span.dot", { title: "Revised", role: "img", "aria-label": "revised" }),
      counts(file),
    );
  }

  function clicked({ target }) {
    const place = target.closest("button")?.dataset.place;
    if (place) goTo(files[place]);
  }

  function entered({ target }) {
    current = files[target.closest("[data-place]")?.dataset.place] ?? current;
    markCurrent();
  }

  function body(file, stretch) {
    const more = async (start) => (await api(`reviews/${id}/diffs?files=${file.place}&start=${start}`))[file.place];
    return [
      file.pictures &&
        pictures(file, `reviews/${id}/pictures/${file.place}`, AbortSignal.any([signal, loading.signal])),
      stretch?.lines.length
        ? diff(file, stretch, more, comments)
        : !file.pictures && h("p.no-lines", withoutDiff(file)),
    ];
  }

  function section(file, stretch) {
    const notes = h(
      "div",
      comments
        .on(file)
        .filter(({ line }) => !line)
        .map((comment) => comments.editor(comment)),
    );
    const writeButton = button("Comment on this file", write, "quiet");
    notes.addEventListener("leave", () => writeButton.focus());
    function write() {
      if (!notes.firstChild) notes.append(comments.editor({ file: file.name, version: file.version }));
      notes.querySelector("textarea").focus();
    }
    const tags = [
      file.is_revised && h("span.pill.revised", "revised"),
      file.is_protected && h("span.pill.bad", "protected"),
      file.change !== "changed" && h(`span.pill.${file.change === "new" ? "good" : "bad"}`, file.change),
      file.remarks.map((remark) => h("span.pill.warn", { dir: "ltr" }, remark)),
    ];
    return h(
      "details.reviewed",
      { open: !file.is_moved || file.is_protected, "data-place": file.place, "data-key": `file ${file.place}` },
      h("summary", h("h2", { dir: "ltr" }, exactly(file.name)), counts(file), h("span.tags", tags)),
      body(file, stretch),
      notes,
      h("div.file-tools", writeButton),
    );
  }

  /** Draws the diffs of the current file and its neighbours. */
  async function drawDiffs() {
    loading.abort();
    const mine = (loading = new AbortController());
    const start = current ? Math.floor(matching.indexOf(current) / AT_A_TIME) * AT_A_TIME : 0;
    const page = matching.slice(start, start + AT_A_TIME);
    const wanted = page.filter((file) => file.has_diff).map((file) => file.place);
    shown = [];
    diffs.ariaBusy = "true";
    try {
      const found = wanted.length ? await api(`reviews/${id}/diffs?files=${wanted}`, undefined, mine.signal) : {};
      const nothing = files.length ? "No file matches." : "The draft changes no file that is listed.";
      const turning = pager({ start, page: AT_A_TIME, count: matching.length }, (first) => goTo(matching[first]));
      put(diffs, page.length ? page.map((file) => section(file, found[file.place])) : empty(nothing), turning);
      shown = page;
    } catch (error) {
      if (mine.signal.aborted) return;
      put(diffs, failure(error.message, drawDiffs));
    }
    diffs.ariaBusy = null;
  }

  function markCurrent() {
    index.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const element = index.children[Math.max(matching.indexOf(current), 0)];
    enterAt(index, element);
    if (!current) return;
    element.setAttribute("aria-current", "true");
    const top = element.offsetTop - index.scrollTop;
    if (top < 0 || top > index.clientHeight - element.offsetHeight) index.scrollTop += top - index.clientHeight / 2;
  }

  async function goTo(file) {
    current = file;
    setQuery({ file: file.place });
    markCurrent();
    if (!shown.includes(file)) await drawDiffs();
    const element = current === file && diffs.querySelector(`[data-place="${file.place}"]`);
    if (!element) return;
    element.open = true;
    element.scrollIntoView();
    element.querySelector("summary").focus({ preventScroll: true });
  }

  function filter() {
    const words = (query.get("q") ?? "").toLowerCase().split(/\s+/);
    const [, isOfKind] = Object.hasOwn(KINDS, query.get("only")) ? KINDS[query.get("only")] : KINDS[""];
    matching = files.filter((file) => isOfKind(file) && words.every((word) => file.name.toLowerCase().includes(word)));
    if (!matching.includes(current)) current = null;
    index.replaceChildren(...matching.map(entry));
    put(tally, matching.length < files.length && `${whole(matching.length)} of ${counted(files.length, "file")}`);
    markCurrent();
  }

  function filtered() {
    current = null;
    setQuery({ file: "" });
    filter();
    drawDiffs();
  }

  const kinds = Object.entries(KINDS).filter(([kind]) => kind !== "revised" || contents.earlier);
  const options = Object.fromEntries(kinds.map(([kind, [label]]) => [kind, label]));
  const fields = filters(query, filtered, { q: "Filter files", only: { label: "Kind of file", options } });

  /** Goes to a file that the filters may hide. */
  function reveal(place) {
    if (!matching.includes(files[place])) {
      for (const field of fields.children) field.value = "";
      setQuery({ q: "", only: "" }, query);
      shown = [];
      filter();
    }
    return goTo(files[place]);
  }

  return {
    element: h("div.stack", notListed(contents), h("div.file-view", h("div.file-side", fields, tally, index), diffs)),
    /** Call it once the element is on the page. */
    start() {
      filter();
      return current ? goTo(current) : drawDiffs();
    },
    reveal,
    step(by) {
      const next = matching[current ? matching.indexOf(current) + by : 0];
      if (next) goTo(next);
    },
    search: () => fields.querySelector("input").focus(),
  };
}
