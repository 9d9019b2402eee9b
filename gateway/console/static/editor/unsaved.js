// Keeps in the browser what a person has typed in the editor and not saved.

import { kept, keptByTab } from "../api.js";

/** The files of a subject for which this browser has unsaved text, each as `{id, file, isNew}`. */
export const unsavedFiles = (me, subject) => kept.get(`unsaved ${me.id} ${subject}`) ?? [];

/** A file's unsaved text, with the version that it began from. A tab keeps its own, and the browser the latest. */
export function unsaved(me, subject, id, file) {
  const name = `unsaved ${me.id} ${subject} ${id} ${file}`;
  function list(...own) {
    const others = unsavedFiles(me, subject).filter((other) => other.id !== id || other.file !== file);
    kept.set(`unsaved ${me.id} ${subject}`, [...others, ...own]);
  }
  let own = keptByTab.get(name) ?? kept.get(name);
  const hasAnothers = () => kept.get(name) !== null && kept.get(name).text !== own?.text;
  return {
    get: () => own,
    /** Whether the browser keeps another tab's text, so that this tab's would go when it closes. */
    hasAnothers,
    remove() {
      keptByTab.remove(name);
      if (!hasAnothers()) {
        kept.remove(name);
        list();
      }
      own = null;
    },
    /** False if the browser has no room for it. */
    set(value) {
      try {
        for (const storage of [keptByTab, kept]) storage.set(name, value);
        own = value;
        list({ id, file, isNew: !value.base.version });
        return true;
      } catch {
        return false;
      }
    },
  };
}
