// The chat: one conversation as it happens, the reply that is being written, and the list of the others.

import { api, follow } from "../api.js";
import { composer } from "./chat/composer.js";
import { deleteConversation, renameConversation } from "./chat/dialogs.js";
import { conversations, drawer, newChat, noteBegun } from "./chat/conversations.js";
import { log } from "./chat/log.js";
import { unsentMessage } from "./chat/message.js";
import { startOutbox } from "./chat/outbox.js";
import { unfinishedIn } from "./chat/unfinished.js";
import { button, h, put } from "../dom.js";
import { part } from "../parts.js";
import { setQuery } from "../place.js";
import { iconButton } from "../widgets.js";

const LAST_WORDS = 700; // A turn rests just before its reply arrives, and the draft should not blink out between.

/** What shows that Sayso is working: the reply so far or three dots, and the button that stops it. */
function draft(thread) {
  const element = h("div.draft");
  let fading;

  async function stop() {
    if (!(await api(`chat/stop?thread=${thread}`, {})).was_working) clear();
  }

  function show(content) {
    if (fading) clear();
    if (!element.firstChild) {
      const dots = h("div.part.dots", { role: "img", "aria-label": "Working" }, h("i"), h("i"), h("i"));
      put(element, dots, button("Stop", stop, "small"));
    }
    if (content) element.firstChild.replaceWith(part(content));
  }

  function clear() {
    fading = clearTimeout(fading);
    put(element);
  }

  return { element, show, clear, fade: () => (fading ??= setTimeout(clear, LAST_WORDS)) };
}

function takeDroppedFiles(attach, signal) {
  function dragged(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "drop") attach(event.dataTransfer.files);
  }
  for (const name of ["dragover", "drop"]) addEventListener(name, dragged, { signal });
}

export default function chat({ me, argument, query, signal }) {
  const thread = /^[0-9a-f]{1,40}$/.test(argument) ? argument : "";
  const [outbox, unfinished] = [startOutbox(me), unfinishedIn(me, thread)];
  const waiting = () => outbox.waiting.filter((each) => each.thread === thread);
  const box = composer(me.commands, unfinished, (written) => {
    outbox.add(thread, written);
    noteBegun(thread);
    messages.toEnd();
  });
  const [unsent, working] = [h("div.log"), draft(thread)];
  const wanted = query.has("message") ? { id: query.get("message"), at: Number(query.get("at")) } : null;
  if (wanted) setQuery({ message: "", at: "" }); // From here on, a reload comes back to where the reader is.
  const below = [unsent, working.element];
  const messages = log({ person: me.id, thread, signal, below, wanted, reply: box.replyTo, onEnd: markRead });
  /** The id of Sayso's latest message, while the daemon counts it as unread. */
  let unread = "";
  let title = "";

  async function markRead() {
    const message = unread;
    if (!messages.has(message) || !messages.isAtEnd() || document.hidden) return;
    unread = "";
    await api(`chat/read?thread=${thread}`, { message }).then(list.look, () => (unread ||= message));
  }

  function showUnsent() {
    async function edit(refused) {
      box.attach(await outbox.filesOf(refused));
      box.prepend(refused.text);
      outbox.remove(refused);
    }
    const draw = (each) => unsentMessage(each, { edit: () => edit(each), discard: () => outbox.remove(each) });
    put(
      unsent,
      waiting()
        .filter((each) => each.refusal || !messages.has(each.key))
        .map(draw),
    );
  }

  function hear(event) {
    unread = event.unread ?? unread;
    if (event.kind === "history") messages.showHistory(event);
    if (event.kind === "draft") working.show(event.part);
    if (event.kind === "rested") working.fade();
    if (event.kind === "offline" || event.is_working === false) working.clear();
    if (event.is_working) working.show();
    if (event.kind === "message") {
      if (!event.message.mine && !messages.has(event.message.id)) working.clear();
      messages.show(event.message, event.fleeting);
      if (event.message.mine) list.look();
      markRead();
    }
    if (event.kind === "history" || event.kind === "message") showUnsent();
  }

  async function rename() {
    if (await renameConversation(thread, title)) list.look();
  }

  async function remove() {
    if (!(await deleteConversation(thread, title))) return;
    waiting().forEach((each) => outbox.remove(each));
    unfinished.clear();
    const next = me.listed?.listing.threads.find(({ id }) => id !== thread)?.id ?? "";
    me.listed = null;
    history.replaceState(null, "", `#/chat${next && `/${next}`}`);
    dispatchEvent(new Event("hashchange"));
    return { answer: "Deleted." };
  }

  const heading = h("h1", { dir: "auto" }, "Chat");
  const tools = h(
    "div.about-this",
    { hidden: true },
    iconButton("rename", "Rename this conversation", rename),
    iconButton("delete", "Delete this conversation", remove),
  );

  function showTitle(found) {
    title = found;
    put(heading, title || "New conversation");
    tools.hidden = !title;
    if (title) noteBegun(thread);
  }

  const list = conversations({ me, thread, query, signal, onTitle: showTitle });
  const open = h("section.conversation");
  const { opener, scrim } = drawer(list.element, open, signal);
  put(open, h("header.bar", opener, heading, tools, newChat()), messages.element, box.element);

  follow(`chat/events?thread=${thread}`, signal, hear);
  outbox.addEventListener("change", showUnsent, { signal });
  showUnsent();
  takeDroppedFiles(box.attach, signal);
  return [list.element, scrim, open];
}
