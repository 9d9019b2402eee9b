// The comments that are not sent yet. The browser keeps each for its writer, on all the cards of its draft.

import { api, kept, newId, onKeptElsewhere } from "../../api.js";
import { button, h, put, toast } from "../../dom.js";

const MOST = 100;
const LONGEST = 10_000;

function placeOf({ file, line, is_removed: isRemoved }) {
  if (!file) return "the whole draft";
  return line ? `${file}, ${isRemoved ? "removed " : ""}line ${line}` : file;
}

export class Comments extends EventTarget {
  /** It sends the event `change`, also for what another tab does. */
  constructor(me, cardId, { draft, files }, signal) {
    super();
    this.cardId = cardId;
    this.name = `comments ${me.id} ${draft}`;
    this.versions = new Set(files.map(({ name, version }) => `${version} ${name}`));
    onKeptElsewhere((name) => name === this.name && this.#changed(), signal);
  }

  all() {
    return kept.get(this.name) ?? [];
  }

  /** Those on this very version of a file. */
  on({ name, version }) {
    return this.all().filter((comment) => comment.file === name && comment.version === version);
  }

  isOutdated({ file, version }) {
    return Boolean(file) && !this.versions.has(`${version} ${file}`);
  }

  /**
   * A box that edits a comment. `about` is one that exists, or the place for a new one.
   * It sends the event `leave` when the keyboard must go elsewhere.
   */
  editor(about, ...heading) {
    const comment = { id: newId(), text: "", ...about };
    const label = `Comment on ${placeOf(comment)}`;
    const box = h("textarea", { dir: "auto", maxlength: LONGEST, placeholder: label, "aria-label": label });
    const element = h("div.comment", { "data-comment": comment.id });
    const leave = () => element.dispatchEvent(new Event("leave", { bubbles: true }));
    const remove = () => {
      leave();
      element.remove();
      this.#save({ ...comment, text: "" });
    };
    box.value = comment.text;
    box.addEventListener("input", () => this.#save({ ...comment, text: box.value }));
    box.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      leave();
      if (!box.value.trim()) element.remove();
    });
    return put(element, heading.length > 0 && h("div.about", heading), box, button("Remove", remove, "quiet"));
  }

  /** The box for the comment on the whole draft, which is always there. */
  overall() {
    const label = "Comment on the whole draft";
    const box = h("textarea", { dir: "auto", maxlength: LONGEST, "aria-label": label });
    const current = () => this.all().find(({ file }) => !file);
    const show = () => {
      const text = current()?.text ?? "";
      if (box.value.trim() !== text.trim()) box.value = text;
    };
    box.addEventListener("input", () => this.#save({ id: newId(), ...current(), text: box.value }));
    this.addEventListener("change", show);
    show();
    return box;
  }

  /** Keeps a list of the comments on files and lines current. `link` gives the way to a comment's place. */
  list(link) {
    const element = h("div.stack");
    const addMissing = () => {
      const listed = new Set([...element.children].map((child) => child.dataset.comment));
      for (const comment of this.all().filter(({ id, file }) => file && !listed.has(id))) {
        const place = this.isOutdated(comment)
          ? `${placeOf(comment)}, which has changed since`
          : link(comment, placeOf(comment));
        element.append(this.editor(comment, h("bdi", place), comment.quote && h("code.gist", comment.quote)));
      }
    };
    this.addEventListener("change", addMissing);
    addMissing();
    return element;
  }

  /** The daemon knows each comment by its id, so a second try after a lost answer sends none twice. */
  async send() {
    const sending = this.all();
    if (!sending.length) throw new Error("Write a comment first.");
    const comments = sending.map(({ version, ...rest }) => ({
      ...rest,
      is_outdated: this.isOutdated({ version, ...rest }),
    }));
    const answer = await api(`reviews/${this.cardId}/comments`, { comments });
    const isSent = ({ id, text }) => sending.some((sent) => sent.id === id && sent.text === text);
    this.#store(this.all().filter((comment) => !isSent(comment)));
    return answer;
  }

  #save(comment) {
    const comments = this.all();
    const place = comments.findIndex(({ id }) => id === comment.id);
    const isBlank = !comment.text.trim();
    if (place >= 0) comments.splice(place, 1, ...(isBlank ? [] : [comment]));
    else if (!isBlank) comments.push(comment);
    if (comments.length > MOST) return toast(`This comment is not kept: send the first ${MOST} before you write more.`);
    try {
      this.#store(comments, comment.id);
    } catch {
      toast("This comment is not kept: the browser's storage is full.");
    }
  }

  #store(comments, edited) {
    if (comments.length) kept.set(this.name, comments);
    else kept.remove(this.name);
    this.#changed(edited);
  }

  /** A comment has a box at its line and one in the list. The box in which it is being typed is left alone. */
  #changed(edited) {
    const texts = new Map(this.all().map(({ id, text }) => [id, text]));
    for (const element of document.querySelectorAll("[data-comment]")) {
      const id = element.dataset.comment;
      const box = element.querySelector("textarea");
      if (id === edited && box === document.activeElement) continue;
      if (texts.has(id)) box.value = texts.get(id);
      else if (box.value.trim()) element.remove();
    }
    this.dispatchEvent(new Event("change"));
  }
}
