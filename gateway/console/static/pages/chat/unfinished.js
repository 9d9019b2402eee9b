// Keeps the message that a person has begun in a conversation: its text, its files and what it replies to.
//
// A tab has its own copy, so two tabs don't write over each other. The browser has the latest, for a tab that has none.

import { kept, keptByTab } from "../../api.js";
import { hideLinks } from "./links.js";
import { shelve, shelved } from "./shelf.js";

const NOTHING = { text: "", reply: null, files: [] };

const describe = ({ name, size, lastModified }) => ({ name, size, lastModified });
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

class Unfinished {
  #name;
  /** What this tab last read or wrote. */
  #stored;
  #isKept = true;
  #shelving = 0;
  #areFilesKept = true;

  constructor(name) {
    this.#name = name;
    this.#stored = keptByTab.get(name) ?? kept.get(name) ?? NOTHING;
    Object.assign(this, this.#stored, { files: [] });
    /** Gives the names of the files that the browser no longer has, once the others are back. */
    this.restored = this.#restoreFiles(this.#stored.files);
    addEventListener("beforeunload", (event) => this.#wouldBeLost() && event.preventDefault());
  }

  change(values) {
    Object.assign(this, values);
    if (values.files) this.#shelve();
    const reply = this.reply && { ...this.reply, text: hideLinks(this.reply.text) };
    const files = values.files?.map(describe) ?? this.#stored.files;
    const record = { text: hideLinks(this.text), reply, files };
    try {
      keptByTab.set(this.#name, record);
      if (!isSame(record, NOTHING)) kept.set(this.#name, record);
      else if (isSame(kept.get(this.#name), this.#stored)) kept.remove(this.#name);
      this.#isKept = true;
    } catch {
      this.#isKept = isSame(record, NOTHING); // The storage is full.
    }
    this.#stored = record;
  }

  clear() {
    this.change(NOTHING);
  }

  #wouldBeLost = () => !this.#isKept || (this.files.length > 0 && (this.#shelving > 0 || !this.#areFilesKept));

  async #shelve() {
    if (!this.files.length && !this.#stored.files.length) return; // What is on the shelf is another tab's.
    this.#shelving += 1;
    this.#areFilesKept = await shelve(this.#name, this.files);
    this.#shelving -= 1;
  }

  async #restoreFiles(wanted) {
    if (!wanted.length) return [];
    const found = await shelved(this.#name);
    const files = wanted.map((note) => found.find((file) => isSame(describe(file), note)));
    this.files = [...files.filter(Boolean), ...this.files];
    this.#stored = { ...this.#stored, files: this.files.map(describe) };
    if (files.includes(undefined)) this.change({});
    return wanted.filter((note, place) => !files[place]).map((note) => note.name);
  }
}

export const unfinishedIn = (me, thread) =>
  ((me.unfinished ??= {})[thread] ??= new Unfinished(`unfinished ${me.id} ${thread}`));
