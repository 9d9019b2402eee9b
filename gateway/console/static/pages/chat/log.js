// A conversation's messages in their scroller: the latest, earlier ones on demand, and the reader's place among them.

import { api, keptByTab } from "../../api.js";
import { button, h, put, toast } from "../../dom.js";
import { icon } from "../../icons.js";
import { message } from "./message.js";

/** Pixels from the newest message within which the reader counts as being at it. */
const NEAR_THE_END = 60;
/** How many pages of earlier messages are fetched to reach a place. */
const MOST_PAGES = 50;

const welcome = () =>
  h("div.welcome", h("h2", "What should Sayso do?"), h("p", "It asks you before it does anything risky."));

/**
 * `below` stands after the messages. `wanted` is the `{id, at}` of a message to open at, in place of where the reader
 * last was. `onEnd` is called whenever they are at the newest message.
 */
export function log({ person, thread, signal, below, wanted, reply, onEnd }) {
  const [above, messages] = [h("div.above"), h("div.log", { role: "log", "aria-label": "Messages" })];
  const scroller = h("div.scroller", h("div.column", above, messages, below));
  const toEnd = () => (scroller.scrollTop = 0);
  const latest = h(
    "button.latest",
    { hidden: true, title: "Latest", "aria-label": "Go to the latest message", onclick: toEnd },
    icon("latest"),
  );
  const placeName = `place ${person} ${thread}`;
  /** By id: the message's time, its JSON and its element. */
  const shown = new Map();
  let hasEarlier = false;
  /** The place to go to once the messages are there. */
  let owed = wanted ?? keptByTab.get(placeName);

  const inOrder = () => [...shown.values()].sort((one, other) => one.at - other.at);
  const isAtEnd = () => !owed && scroller.scrollTop > -NEAR_THE_END;

  /** `fleeting` is the message with a sign-in link, which the daemon tells only once. It stays while the page does. */
  function show(each, fleeting) {
    const json = JSON.stringify(each),
      old = shown.get(each.id);
    if (old?.json === json && !fleeting) return;
    const typed = old?.element.querySelector(".card input")?.value;
    const element = message({ ...each, part: fleeting ?? each.part }, { thread, reply, typed });
    const focused = old?.element.contains(document.activeElement) && document.activeElement;
    if (old) old.element.replaceWith(element);
    else messages.insertBefore(element, firstAfter(each.at));
    if (focused) {
      const reason = focused.matches("input") && element.querySelector(".card input");
      (reason || Object.assign(element, { tabIndex: -1 })).focus({ preventScroll: true });
    }
    element.dataset.at = each.at;
    shown.set(each.id, { id: each.id, at: each.at, json, element });
    above.querySelector(".welcome")?.remove();
  }

  function firstAfter(at) {
    const isLater = (element) => Number(element?.dataset.at) > at;
    return isLater(messages.lastChild) ? [...messages.children].find(isLater) : null;
  }

  function showAbove() {
    put(above, hasEarlier ? button("Earlier messages", showEarlier) : !shown.size && welcome());
  }

  async function showEarlier() {
    const page = await api(`chat/messages?thread=${thread}&before=${inOrder()[0].at}`, undefined, signal);
    page.messages.toReversed().forEach((each) => show(each));
    hasEarlier = page.more;
    showAbove();
  }

  /** The latest page. What is shown before it stays only if the two meet, or there would be an unmarked gap. */
  async function showHistory({ messages: page, more }) {
    const ids = new Set(page.map(({ id }) => id));
    const meets = more && shown.has(page[0].id);
    for (const { id, at, element } of shown.values()) {
      if (ids.has(id) || (meets && at < page[0].at)) continue;
      element.remove();
      shown.delete(id);
    }
    page.forEach((each) => show(each));
    if (!meets) hasEarlier = more;
    showAbove();
    if (owed) await goTo(owed);
    moved();
  }

  async function goTo({ id, at, offset }) {
    try {
      for (let pages = 0; hasEarlier && inOrder()[0].at > at && pages < MOST_PAGES; pages++) await showEarlier();
    } catch {
      return; // The next history tries again.
    }
    const target = shown.get(id)?.element;
    owed = null;
    if (!target) return hasEarlier && toast("That message is too far back to open at. Earlier messages leads there.");
    if (offset === undefined) {
      target.classList.add("sought");
      target.scrollIntoView({ block: target.offsetHeight < scroller.clientHeight ? "center" : "start" });
    } else scroller.scrollTop += offsetOf(target) - offset;
  }

  const offsetOf = (element) => element.getBoundingClientRect().top - scroller.getBoundingClientRect().top;

  function notePlace() {
    if (owed) return;
    const first = !isAtEnd() && inOrder().find(({ element }) => offsetOf(element) + element.offsetHeight > 0);
    if (first) keptByTab.set(placeName, { id: first.id, at: first.at, offset: offsetOf(first.element) });
    else keptByTab.remove(placeName);
  }

  function moved() {
    latest.hidden = isAtEnd();
    if (isAtEnd()) onEnd();
  }

  scroller.addEventListener("scroll", moved, { passive: true });
  addEventListener("pagehide", notePlace, { signal });
  signal.addEventListener("abort", notePlace);
  return {
    element: h("div.messages", scroller, latest),
    has: (id) => shown.has(id),
    isAtEnd,
    show,
    showHistory,
    toEnd,
  };
}
