// Sends what the person writes, in order, again and again with the same key until the daemon has stored it.
//
// Each message waits in the browser's storage under a name of its own, so no tab can write over another's, and any
// tab in which that person is signed in may send it.

import { api, kept, newId, onKeptElsewhere, pause } from "../../api.js";
import { toast } from "../../dom.js";
import { hideLinks } from "./links.js";
import { shelve, shelved } from "./shelf.js";

const RETRY = 1000;
const PATIENCE = 20_000;
const PATIENCE_WITH_FILES = 600_000;

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    // An empty file's URL may have no part for its content.
    reader.onload = () =>
      resolve({ name: file.name, type: file.type, data: reader.result.match(/base64,([^,]*)$/)?.[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} can't be read.`));
    reader.readAsDataURL(file);
  });
}

const isPassing = ({ status }) => status === 0 || status >= 500 || [401, 408, 429].includes(status);

/** One tab at a time, where the browser can see to that. Two would do no harm, but upload everything twice. */
const alone = (name, work) => navigator.locks?.request(`${location.pathname} ${name}`, work) ?? work();

/** It has the event `change`. */
class Outbox extends EventTarget {
  #name;
  #signIn = kept.get("key");
  /** By key, the messages that are not in the browser's storage: not yet, or because it would not take them. */
  #onlyHere = new Map();
  #storing = Promise.resolve();
  #isSending = false;
  #latest = 0;

  constructor(person) {
    super();
    this.#name = `unsent ${person}`;
    onKeptElsewhere((name) => name.startsWith(`${this.#name} `) && this.#changed());
    addEventListener("beforeunload", (event) => this.#onlyHere.size && event.preventDefault());
    this.#takeOverList();
    this.#changed();
  }

  /** Oldest first. One that the daemon would not take has a `refusal`, and stays until the person removes it. */
  get waiting() {
    const stored = kept
      .names()
      .filter((name) => name.startsWith(`${this.#name} `))
      .map(kept.get)
      .filter((unsent) => unsent && !this.#onlyHere.has(unsent.key));
    return [...stored, ...this.#onlyHere.values()].sort((one, other) => one.at - other.at);
  }

  add(thread, { text, files, replyTo, key = newId() }) {
    const at = (this.#latest = Math.max(Date.now(), this.#latest + 1));
    const unsent = { key, at, thread, text: hideLinks(text), replyTo, fileNames: files.map((file) => file.name) };
    this.#onlyHere.set(key, { ...unsent, files });
    this.#storing = this.#storing.then(() => this.#store(unsent, files));
    this.#changed();
  }

  filesOf = async (unsent) => unsent.files ?? (unsent.fileNames.length ? shelved(this.#nameOf(unsent)) : []);

  remove(unsent) {
    this.#onlyHere.delete(unsent.key);
    kept.remove(this.#nameOf(unsent));
    if (unsent.fileNames.length) shelve(this.#nameOf(unsent), []);
    this.#changed();
  }

  #nameOf = ({ key }) => `${this.#name} ${key}`;

  /** Earlier releases kept one list, and what was written while the daemon was down for its upgrade is in that. */
  #takeOverList() {
    for (const { thread, message } of kept.get(this.#name) ?? []) {
      this.add(thread, { ...message, replyTo: message.reply_to });
    }
    kept.remove(this.#name);
  }

  async #store(unsent, files) {
    const areFilesKept = !files.length || (await shelve(this.#nameOf(unsent), files));
    if (!this.#onlyHere.has(unsent.key)) return this.remove(unsent);
    if (areFilesKept && this.#keep(unsent)) this.#onlyHere.delete(unsent.key);
    else this.#onlyHere.get(unsent.key).isOnlyHere = true;
    this.#changed();
  }

  /** False if the storage is full. */
  #keep(unsent) {
    try {
      kept.set(this.#nameOf(unsent), unsent);
      return true;
    } catch {
      return false;
    }
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
    this.#sendAll();
  }

  /** Nothing goes out under a later sign-in, which may be someone else's. That one has an outbox of its own. */
  #isSignedIn = () => kept.get("key") === this.#signIn;

  #next = () => this.#isSignedIn() && this.waiting.find((unsent) => !unsent.refusal);

  async #sendAll() {
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.#next()) {
      await this.#storing;
      const error = await alone(this.#name, () => this.#sendNext());
      if (error?.status === 401) break; // It goes out when this person next signs in.
      if (error) await pause(RETRY);
    }
    this.#isSending = false;
  }

  /** Gives the error, if the message is to be tried again. */
  async #sendNext() {
    const unsent = this.#next();
    if (!unsent) return;
    try {
      const files = await Promise.all((await this.filesOf(unsent)).map(encoded));
      if (files.length < unsent.fileNames.length) throw new Error("The browser no longer has its files.");
      if (!this.#isSignedIn()) return;
      const body = { key: unsent.key, text: unsent.text, files, reply_to: unsent.replyTo ?? "" };
      const patience = AbortSignal.timeout(files.length ? PATIENCE_WITH_FILES : PATIENCE);
      await api(`chat/messages?thread=${unsent.thread}`, body, patience);
      this.remove(unsent);
    } catch (error) {
      if (isPassing(error)) return error;
      this.#refuse(unsent, error.message);
    }
  }

  #refuse(unsent, refusal) {
    if (!this.waiting.some(({ key }) => key === unsent.key)) return; // Another tab has sent it.
    const refused = { ...unsent, refusal };
    if (this.#onlyHere.has(unsent.key) || !this.#keep(refused)) this.#onlyHere.set(unsent.key, refused);
    toast(`A message was not sent: ${refusal}`);
    this.#changed();
  }
}

/** Gives the outbox of whoever is signed in, which sends from then on, whatever page is shown. */
export const startOutbox = (me) => (me.outbox ??= new Outbox(me.id));
