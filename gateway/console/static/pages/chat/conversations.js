// The list of a person's conversations, with its search. On a narrow screen it is a drawer.

import { api, kept, newId, watch } from "../../api.js";
import { button, h, put } from "../../dom.js";
import { moment } from "../../format.js";
import { icon } from "../../icons.js";
import { setQuery, withQuery } from "../../place.js";
import { empty, failure, filters, redraw } from "../../widgets.js";
import { hideLinks } from "./links.js";

/** The text, with the first place that holds the search's first word marked. */
function marked(text, search) {
  const [word] = search.toLowerCase().split(/\s+/);
  const start = word ? text.toLowerCase().indexOf(word) : -1;
  if (start < 0) return text;
  return [text.slice(0, start), h("mark", text.slice(start, start + word.length)), text.slice(start + word.length)];
}

/** `onTitle` hears the title of the open conversation, which is empty until that has a message. */
export function conversations({ me, thread, query, signal, onTitle }) {
  const filter = { q: query.get("q") ?? "", before: query.get("before") ?? "" };
  const rows = h("div.rows");
  let looking, look;

  function row({ id, title, at, is_unread: isUnread, match }) {
    return h(
      `a.${isUnread ? "unread" : ""}`,
      {
        href: withQuery(`#/chat${id && `/${id}`}`, { ...filter, message: match?.id, at: match?.at }),
        "data-key": `conversation ${id}`,
        "aria-current": id === thread && "page",
      },
      h("bdi.title", { title }, marked(title, filter.q)),
      isUnread && h("span.dot", { role: "img", "aria-label": "Unread" }),
      h("time", moment(at)),
      match && h("bdi.excerpt", marked(match.excerpt, filter.q)),
    );
  }

  function draw(listing) {
    const { threads, older, title } = listing;
    const none = filter.q ? `Nothing ${older ? "so far " : ""}holds these words.` : "No conversations yet.";
    const turn = (label, before) => button(label, () => change({ before }), "small");
    redraw(
      rows,
      threads.length ? threads.map(row) : empty(none),
      h("div.buttons", filter.before && turn("Newest", ""), older && turn(filter.q ? "Search older" : "Older", older)),
    );
    me.listed = { listing, filter: JSON.stringify(filter), scroll: rows.scrollTop };
    onTitle(title);
  }

  /** The list keeps itself current. A search reads every message, so it is made once. */
  function load() {
    looking?.abort();
    looking = new AbortController();
    const until = AbortSignal.any([signal, looking.signal]);
    const path = withQuery("chat/threads", { thread, ...filter });
    const fail = (error) => until.aborted || put(rows, failure(error.message));
    if (filter.q) (look = () => api(path, undefined, until).then(draw, fail))();
    else look = watch(() => path, until, draw, fail);
  }

  function change(values) {
    setQuery(Object.assign(filter, values));
    rows.scrollTop = 0;
    load();
  }

  const searched = () => change({ q: query.get("q") ?? "", before: "" });
  const search = filters(query, searched, { q: { label: "Search conversations", clean: hideLinks } });

  // Opening another conversation draws the page anew, and the list must not blink or jump meanwhile.
  if (me.listed?.filter === JSON.stringify(filter)) {
    const { listing, scroll } = me.listed;
    draw({ ...listing, title: listing.threads.find(({ id }) => id === thread)?.title ?? "" });
    queueMicrotask(() => (rows.scrollTop = scroll));
  }
  signal.addEventListener("abort", () => me.listed && (me.listed.scroll = rows.scrollTop));
  addEventListener("connection", () => filter.q && look(), { signal });
  load();
  return { element: h("aside.conversations", { "aria-label": "Conversations" }, search, rows), look: () => look() };
}

/** A conversation is listed only once it has a message. Until then this leads back to it, with what was typed. */
export function newChat() {
  function open() {
    const thread = kept.get("new chat") ?? newId();
    kept.set("new chat", thread);
    location.hash = `#/chat/${thread}`;
  }
  return button("New chat", open);
}

/** Once it has a message, New chat leads to another. */
export function noteBegun(thread) {
  if (kept.get("new chat") === thread) kept.remove("new chat");
}

/** The button that slides the list in. While it is out, nothing behind it can be reached. */
export function drawer(list, behind, signal) {
  const scrim = h("div.scrim", { onclick: () => setOpen(false) });
  const opener = button([icon("list"), h("span.dot")], () => setOpen(true), "quiet.opener");
  opener.title = opener.ariaLabel = "Conversations";

  function setOpen(isOpen) {
    const wasOpen = list.classList.contains("open");
    list.classList.toggle("open", isOpen);
    opener.ariaExpanded = `${isOpen}`;
    behind.inert = isOpen;
    if (isOpen) (list.querySelector("[aria-current]") ?? list.querySelector("a, input")).focus();
    else if (wasOpen) opener.focus();
  }

  list.addEventListener("click", ({ target }) => target.closest("a") && setOpen(false));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && setOpen(false), { signal });
  matchMedia("(max-width: 1000px)").addEventListener("change", () => setOpen(false), { signal });
  setOpen(false);
  return { opener, scrim };
}
