// What the agents remember of each chat and person: the list, and the editor for one.

import { h, put } from "../dom.js";
import { editor } from "../editor/editor.js";
import { address, fileLinks, removedList, unsavedMark } from "../editor/lists.js";
import { counted, whole } from "../format.js";
import { filters, heading, list, meta, paged, person, redraw, when } from "../widgets.js";

const kindOf = ({ is_personal }) => (is_personal ? "About the person" : "Chat notes");

function fullness(size, cap) {
  const bar = h("span.fullness", { style: { "--share": Math.min(size / (cap || 1), 1) }, "aria-hidden": "true" });
  return h(`span.gauge.${size > cap ? "over" : ""}`, bar, `${whole(size)} of ${whole(cap)}`);
}

function everyone({ me, query, signal }) {
  function row(book) {
    const { id, owner, size, cap, changed, imported, has_removed } = book;
    return h(
      "a.row",
      { href: address("memory", id), "data-key": id },
      h(
        "div.main",
        h("span.title", person(owner)),
        meta(
          kindOf(book),
          changed && when(changed),
          imported && counted(imported, "imported file"),
          has_removed && "has removed notes",
        ),
      ),
      h(
        "div.marks",
        unsavedMark(me, "memory", id),
        size === null ? h("span.pill.bad", "can't be read") : fullness(size, cap),
      ),
    );
  }

  function whenNone() {
    if (query.get("q")) return "Nothing matches.";
    if (query.get("show")) return "Every chat and person has notes.";
    return "Nothing is remembered yet. Ask the agent to remember something, or choose “Without notes” above.";
  }

  const draw = ({ rows }, pager) => [list(rows.map(row), whenNone()), pager];
  const [body, , restart] = paged("memory", query, signal, draw);
  const show = { label: "Show", options: { "": "With notes", blank: "Without notes" } };
  return [
    heading("Memory", "What the agents remember of each chat and person, and how many characters that takes."),
    h("div", filters(query, restart, { q: "Person, chat or note", show })),
    body,
  ];
}

function one({ me, query, signal }) {
  const [id, file] = [query.get("id") ?? "", query.get("file") ?? ""];
  const [top, below] = [h("div.stack"), h("div.stack.live")];

  function measure(text, { cap, size: saved, file: opened }) {
    const length = (words) => [...words.trim()].length;
    const size = Math.max(length(text) + (saved - length(opened.text)), 0); // A secret is not as long as its mask.
    const over =
      size > cap && h("span.problem", `The agent won't see the last ${whole(size - cap)}, and can add none.`);
    return [over, h("span.counted", fullness(size, cap), " characters")];
  }

  const author = ({ note, at, ...who }) =>
    h("div.row", h("div.main", h("span.prose", { dir: "auto" }, note), meta(person(who), when(at))));

  function onload(data) {
    const reach = data.is_personal
      ? "They enter only this person's private chats."
      : "They enter every conversation there.";
    const use = file
      ? "An imported file. It is in no prompt, and the agent reads it when it needs to."
      : `One fact a line. ${reach}`;
    put(
      top,
      heading(data.owner.name, [meta(kindOf(data), data.owner.id !== data.owner.name && data.owner.id), use]),
      !data.is_known &&
        h("p.notice", "No conversation or setting tells whose notes these are, so they go by their folder's name."),
      data.is_unused &&
        h("p.notice", `The agent ${data.agent} is gone, or is set up to remember nothing, so no prompt holds these.`),
    );
    redraw(
      below,
      meta(data.path),
      removedList(data, post, !data.file.version),
      data.authors.length && [h("h2", "Who saved what"), h("div.list", data.authors.map(author))],
      data.file_count && [h("h2", "Files"), fileLinks(me, "memory", data, file)],
    );
  }

  function removal(data) {
    const toNotes = () => (location.hash = address("memory", id));
    if (file) return data.file.version && { label: "Remove this file", question: `Remove ${file}?`, then: toNotes };
    return data.file.version && { label: "Remove all", question: `Remove all of these notes (${data.owner.name})?` };
  }

  const [element, post] = editor({
    me,
    subject: "memory",
    id,
    file,
    signal,
    onload,
    removal,
    ...(file ? {} : { measure }),
  });
  return [h("a.up", { href: "#/memory" }, "All memory"), top, element, below];
}

export default (page) => (page.argument === "edit" ? one(page) : everyone(page));
