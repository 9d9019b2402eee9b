// The chat: a conversation's messages as they arrive, and the reply that is being written.

import { api, follow, newId } from "../api.js";
import { composer } from "../composer.js";
import { button, h, put, toast } from "../dom.js";
import { attached, message } from "../message.js";
import { Outbox } from "../outbox.js";
import { part } from "../parts.js";

const LAST_WORDS = 700; // A turn rests just before its reply arrives, and the draft should not blink out between.

export default function chat({ me, argument, signal }) {
  const thread = /^[0-9a-f]{1,40}$/.test(argument) ? argument : "";
  const outbox = (me.outbox ??= new Outbox(me.id));
  const unfinished = ((me.unfinished ??= {})[thread] ??= { text: "", files: [], reply: null });
  const send = (written) => outbox.add(thread, written);
  const box = composer(me.commands, unfinished, (written) => {
    send(written);
    scroller.scrollTop = 0;
  });
  const log = h("div.log", { role: "log", "aria-label": "Messages" });
  const [above, unsent, draft] = [h("div.above"), h("div.log"), h("div.draft")];
  const scroller = h("div.scroller", h("div.column", above, log, unsent, draft));
  const status = h("span.pill.warn", { hidden: true }, "Reconnecting…");
  const threads = h("select", {
    "aria-label": "Conversation",
    onchange: () => (location.hash = `#/chat/${threads.value}`),
  });
  const shown = new Map();
  let fading;

  function show(each) {
    const json = JSON.stringify(each),
      old = shown.get(each.id);
    if (old?.json === json) return;
    const element = message(each, thread, (reply) => box.change({ reply }));
    const later = [...shown.values()].filter(({ at }) => at > each.at).sort((a, b) => a.at - b.at)[0];
    const focused = old?.element.contains(document.activeElement);
    if (old) old.element.replaceWith(element);
    else log.insertBefore(element, later?.element ?? null);
    if (focused) Object.assign(element, { tabIndex: -1 }).focus({ preventScroll: true });
    shown.set(each.id, { element, json, at: each.at });
    above.querySelector(".welcome")?.remove();
  }

  function showPage({ messages, more }) {
    messages.forEach(show);
    const earlier = () => api(`chat/messages?thread=${thread}&before=${messages[0].at}`).then(showPage);
    const welcome = h(
      "div.welcome",
      h("h2", "What should Sayso do?"),
      h("p", "It asks you before it does anything risky."),
    );
    put(above, more ? button("Earlier messages", earlier) : !shown.size && welcome);
  }

  function showUnsent() {
    const waiting = outbox.waiting.filter((each) => each.thread === thread && !shown.has(each.message.key));
    put(
      unsent,
      waiting.map(({ message: { text, files } }) =>
        h(
          "article.message.mine.unsent",
          text && h("div.part", h("p", { dir: "auto" }, text)),
          files.map((file) => attached(file.name)),
          h("footer", "Sending…"),
        ),
      ),
    );
  }

  function showDraft(content) {
    clearTimeout(fading);
    if (!draft.firstChild) {
      const stop = button("Stop", () => send({ key: newId(), text: "/stop", files: [] }), "small");
      put(draft, h("div.part.dots", { role: "img", "aria-label": "Working" }, h("i"), h("i"), h("i")), stop);
    }
    if (content) draft.firstChild.replaceWith(part(content));
  }

  async function listThreads() {
    const { threads: found, more } = await api("chat/threads").catch(() => ({ threads: [] }));
    if (!found.some(({ id }) => id === thread)) found.unshift({ id: thread, title: "New conversation" });
    put(
      threads,
      found.map(({ id, title }) => new Option(title, id, false, id === thread)),
      more && h("option", { disabled: true }, "Older conversations are under Sessions"),
    );
  }

  follow(`chat/events?thread=${thread}`, signal, (event) => {
    status.hidden = event.kind !== "offline";
    if (event.kind === "history") showPage(event);
    if (event.kind === "draft") showDraft(event.part);
    if (event.kind === "rested") fading = setTimeout(() => put(draft), LAST_WORDS);
    if (event.kind === "offline") put(draft);
    if (event.kind === "message") {
      if (!event.message.mine && !shown.has(event.message.id)) put(draft);
      show(event.message);
    }
    if (event.kind === "history" || (event.kind === "message" && shown.size === 1)) listThreads();
    showUnsent();
  });
  outbox.addEventListener(
    "change",
    ({ detail: refused }) => {
      showUnsent();
      if (!refused) return;
      toast(`Not sent: ${refused.reason}`);
      box.change({ text: [refused.message.text, unfinished.text].filter(Boolean).join("\n") });
    },
    { signal },
  );
  for (const name of ["dragover", "drop"]) {
    addEventListener(
      name,
      (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        if (name === "drop") box.attach(event.dataTransfer.files);
      },
      { signal },
    );
  }

  const fresh = button("New chat", () => {
    location.hash = `#/chat/${newId()}`;
  });
  return [h("header.bar", h("h1.unseen", "Chat"), threads, status, fresh), scroller, box.element];
}
