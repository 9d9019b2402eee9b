// The lists that the pages of memory and skills share: a subject's files, and what was removed.

import { button, h } from "../dom.js";
import { period, whole } from "../format.js";
import { withQuery } from "../place.js";
import { fold, meta, when } from "../widgets.js";
import { unsavedFiles } from "./unsaved.js";

export const address = (subject, id, file = "") => withQuery(`#/${subject}/edit`, { id, file });

/** Links to a subject's own file and to its others, of which `chosen` is open. Unsaved new ones are among them. */
export function fileLinks(me, subject, { id, file_name, files, file_count }, chosen) {
  const unsaved = unsavedFiles(me, subject).flatMap((one) => (one.id === id ? [one.file] : []));
  const link = (file) =>
    h(
      "a.row",
      { href: address(subject, id, file), "aria-current": file === chosen && "true", "data-key": `file ${file}` },
      h("bdi.main", file || file_name),
      unsaved.includes(file) && file !== chosen && h("span.pill.warn", "unsaved"),
    );
  return [
    h("div.list.files", [...new Set(["", ...files, ...unsaved, chosen])].map(link)),
    file_count > files.length && meta(`${whole(file_count - files.length)} more files are not listed.`),
  ];
}

export const unsavedMark = (me, subject, id) =>
  unsavedFiles(me, subject).some((one) => one.id === id) && h("span.pill.warn", "unsaved");

/** What can be put back. `post` calls one of the subject's routes. */
export function removedList({ removed, more_removed, kept_for }, post, isOpen) {
  function row({ id, name, from, at }) {
    const erase = () => confirm(`Erase “${name}” for good?`) && post("erase", { id });
    return h(
      "div.row.removed-item",
      { "data-key": id },
      h("div.main", h("bdi.title", name), meta(["removed ", when(at)], from)),
      h(
        "div.buttons",
        button("Put back", () => post("put-back", { id })),
        button("Erase", erase, "danger"),
      ),
    );
  }
  if (!removed.length) return null;
  const count = whole(removed.length + (more_removed ?? 0));
  const summary = h("div.main", h("span.title", `Removed (${count})`), meta(`Each is kept for ${period(kept_for)}.`));
  const all = fold(
    "removed",
    summary,
    removed.map(row),
    more_removed && meta(`The ${whole(more_removed)} oldest are not listed.`),
  );
  all.open = isOpen;
  return h("div.list", all);
}
