// The editor for one text file of the daemon's. It drops neither the person's text nor another's change unasked.

import { api, watch } from "../api.js";
import { button, h, put } from "../dom.js";
import { bytes, period } from "../format.js";
import { code } from "../parts.js";
import { failure, fold, redraw } from "../widgets.js";
import { unsaved } from "./unsaved.js";

/** The statuses of a refused save that the editor can do something about. */
const CHANGED = 409,
  UNSAVABLE = 422;

/**
 * `subject` starts the routes, and `id` and `file` name the file in them. These functions get the page's data:
 * - `onload` draws what stands around the editor;
 * - `blank` gives the text that a new file begins with;
 * - `measure` says how full the file is, and gets the text first;
 * - `offer` gives what a person can do about a file that is read-only;
 * - `removal` gives `{label, question, then}` if the file can be removed.
 * Returns the element, and `post`, which calls another of the subject's routes for this file.
 */
export function editor({ me, subject, id, file, signal, onload, removal, offer, blank = () => "", measure = inBytes }) {
  const path = (verb) => `${subject}/${verb}?${new URLSearchParams({ id, file })}`;
  const stored = unsaved(me, subject, id, file);
  const area = h("textarea", { id: "edited", spellcheck: "false", autocapitalize: "off", oninput: changed });
  const label = h("label", { for: "edited" }, file || "Text");
  const [size, remarks, clash, alert, tools] = ["size", "remarks", "clash", "alert", "buttons"].map((name) =>
    h(`div.${name}`),
  );
  const status = h("span.status", { role: "status" });
  const field = h("div.field", { hidden: true }, h("div.top", label, size), area, h("div.actions", tools, status));
  alert.role = "alert";

  /** What the daemon last said. */
  let data = null;
  /** The version that the text began from. */
  let base = stored.get()?.base ?? null;
  /** What Undo brings back: a text, with the version that it began from. */
  let previous = null;
  let isSaving = false,
    isSafe = true,
    news = base ? "Your unsaved text is back." : "";
  area.value = stored.get()?.text ?? "";

  const isEdited = () => base !== null && area.value !== base.text;
  const latest = () =>
    data ? { version: data.file.version, text: data.file.version ? data.file.text : blank(data) } : base;
  const isLocked = () => !data || Boolean(data.file.read_only || data.file.unreadable);

  const controls = {
    save: button("Save", () => save(), "primary"),
    discard: button("Discard changes", () => take(latest().text)),
    undo: button("Undo", undo),
    remove: button("Remove", remove, "danger"),
  };
  controls.save.ariaKeyShortcuts = "Control+S Meta+S";
  put(tools, Object.values(controls));

  function show() {
    const removable = data && removal(data);
    field.hidden = !isEdited() && (!data || (Boolean(data.file.unreadable) && !removable));
    area.hidden = label.hidden = size.hidden = !isEdited() && Boolean(data?.file.unreadable);
    area.readOnly = isLocked();
    controls.save.hidden = isLocked();
    controls.discard.hidden = !isEdited();
    controls.undo.hidden = previous === null || isLocked();
    controls.remove.hidden = !removable;
    if (removable) controls.remove.textContent = removable.label;
    const warning = isSafe ? "" : "Not saved, and too long for this browser to keep. Don't leave this page.";
    const words = warning || news || (isEdited() ? "Not saved yet." : "");
    if (status.textContent !== words) status.textContent = words;
    if (data) put(size, measure(area.value, data));
  }

  function changed() {
    news = "";
    if (isEdited()) isSafe = stored.set({ text: area.value, base });
    else {
      stored.remove();
      isSafe = true;
    }
    show();
  }

  /** Puts other text in the editor, as made from the version `from`. Undo brings back what was there. */
  function take(text, from = latest()) {
    previous = { text: area.value, from: base };
    base = from;
    area.value = text;
    put(clash);
    put(alert);
    changed();
    area.focus();
  }

  /** A text from before another's change clashes with that again. */
  function undo() {
    take(previous.text, previous.from);
    return follow();
  }

  function hear(answer) {
    data = answer;
    const { encoding, is_masked, read_only, unreadable } = data.file;
    label.textContent = file || data.file_name;
    redraw(
      remarks,
      unreadable && h("p.notice.bad", { dir: "auto" }, unreadable),
      read_only && h("p.notice", `This can't be changed here. ${read_only}`),
      read_only && offer?.(data),
      is_masked &&
        h("p.notice", "Secrets are shown as masks. A mask that you leave in keeps its real value in the file."),
      encoding !== "UTF-8" && h("p.notice", `This file is in ${encoding}, and stays so when you save.`),
    );
    if (!isSaving) follow();
    onload(data);
    show();
  }

  /** Takes up the daemon's version, unless that would drop the person's text. */
  function follow() {
    const now = latest();
    if (base?.version === now.version) return put(clash);
    const wasEdited = isEdited();
    if (wasEdited && ![base.text, area.value].includes(now.text)) return showClash(now);
    if (!wasEdited) area.value = now.text;
    if (base && !wasEdited) [news, previous] = ["", null];
    base = now;
    put(clash);
    if (wasEdited) changed();
  }

  async function showClash(now) {
    const compare = () => api(`${subject}/compare`, { opened: base.text, edited: area.value, now: now.text });
    const isText = now.version && !data.file.unreadable;
    const { diff, combined } = isText ? await compare().catch(() => ({})) : {};
    if (data.file.version !== now.version || base.version === now.version) return;

    async function combine() {
      const joined = (await compare()).combined;
      if (joined === null) throw new Error("Both changes are to the same lines now, so they can't be combined.");
      take(joined, now);
    }
    async function overwrite() {
      take(area.value, now);
      await save();
    }
    const what = now.version ? "was changed" : "was removed";
    put(
      clash,
      h(
        "section",
        { "aria-label": "The other version", tabindex: -1 },
        h(
          "p",
          { role: "alert" },
          h("strong", `This file ${what} since you opened it.`),
          " Your text is below, and is not saved.",
        ),
        diff && code(diff, "diff"),
        isText && h("div.list", fold("other", h("span.main", "The whole file as it is now"), code(now.text))),
        h(
          "div.buttons",
          typeof combined === "string" && button("Combine both", combine, "primary"),
          !isLocked() && button(now.version ? "Save mine over it" : "Save mine anew", overwrite),
          button("Drop mine", () => take(now.text, now)),
        ),
      ),
    );
  }

  async function save(as_utf8 = false) {
    if (isSaving || isLocked()) return;
    if (!area.value.trim() && removal(data)) return remove();
    if (!isEdited() && base.version && !as_utf8) return;
    const [text, before] = [area.value, base];
    isSaving = true;
    put(alert);
    try {
      const saved = await api(path("save"), { text, version: base.version, as_utf8 });
      if (signal.aborted) return;
      data.file = saved.file;
      // What was saved may read differently, as when a secret was typed. Text typed meanwhile doesn't have that yet.
      if (area.value === text) area.value = latest().text;
      base = [text, area.value].includes(latest().text) ? latest() : { version: "earlier", text };
      follow();
      previous = before.version ? { text: before.text, from: base } : null;
      changed();
      if (!isEdited()) news = "Saved. The agent has it from its next step.";
    } catch (error) {
      await refused(error);
    } finally {
      isSaving = false;
    }
    show();
    await look();
  }

  async function refused(error) {
    if (error.status === CHANGED) {
      data = await api(path("file")).catch(() => data);
      await follow();
      if (clash.firstChild) return clash.firstChild.focus(); // On a button, the next space typed would press it.
    }
    const convert = error.status === UNSAVABLE && button("Save as UTF-8", () => save(true));
    put(alert, h("div.notice.bad", h("p", { dir: "auto" }, h("strong", "Not saved. "), error.message), convert));
    alert.scrollIntoView({ block: "nearest" });
  }

  async function remove() {
    const { question, then } = removal(data);
    const loss = isEdited() && area.value.trim() ? " Your unsaved changes go too." : "";
    if (!confirm(`${question} You can put it back for ${period(data.kept_for)}.${loss}`)) return;
    const answer = await api(path("remove"), { version: base.version }).catch((error) =>
      look().then(() => Promise.reject(error)),
    );
    [area.value, previous] = [base.text, null];
    changed();
    if (then) then();
    else await look();
    return answer;
  }

  function pressed(event) {
    if (!(event.ctrlKey || event.metaKey) || event.altKey || event.shiftKey || event.key.toLowerCase() !== "s") return;
    event.preventDefault();
    controls.save.click();
  }

  function failed(error) {
    put(remarks, failure(error.message));
    show();
  }

  function closing(event) {
    if (isEdited() && !stored.hasAnothers()) changed(); // The tab whose text the browser kept may have dropped it.
    if (isEdited() && (!isSafe || stored.hasAnothers())) event.preventDefault();
  }

  document.addEventListener("keydown", pressed, { signal });
  addEventListener("beforeunload", closing, { signal });
  const look = watch(() => path("file"), signal, hear, failed);
  show();
  return [h("div.editor", remarks, clash, alert, field), (verb, body) => api(path(verb), body).finally(look)];
}

function inBytes(text, { max_bytes }) {
  const size = new Blob([text]).size;
  return h(size > max_bytes ? "span.problem" : "span", `${bytes(size)} of ${bytes(max_bytes)}`);
}
