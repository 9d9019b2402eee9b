// Sends what the person writes, in order, again and again with the same key until the daemon has stored it.

import { api, kept, pause } from "./api.js";

export class Outbox extends EventTarget {
  #name;
  #sending = false;

  constructor(person) {
    super();
    this.#name = `unsent ${person}`;
    this.waiting = kept.get(this.#name) ?? [];
    this.#send();
  }

  add(thread, message) {
    this.waiting.push({ thread, message });
    this.#changed();
    this.#send();
  }

  #changed(refused) {
    // Files are too large for the browser's storage, so they wait only while the tab is open.
    kept.set(
      this.#name,
      this.waiting.filter(({ message }) => !message.files.length),
    );
    this.dispatchEvent(new CustomEvent("change", { detail: refused }));
  }

  async #send() {
    if (this.#sending) return;
    this.#sending = true;
    while (this.waiting.length) {
      const { thread, message } = this.waiting[0];
      const patience = AbortSignal.timeout(message.files.length ? 600_000 : 20_000);
      const error = await api(`chat/messages?thread=${thread}`, message, patience).then(
        () => null,
        (failure) => failure,
      );
      if (error?.status === 401) break; // It goes out when this person next signs in.
      if (error && (!error.status || error.status === 429 || error.status >= 500)) await pause(1000);
      else {
        this.waiting.shift();
        this.#changed(error && { message, reason: error.message });
      }
    }
    this.#sending = false;
  }
}
