// Searches the messages of one session, and steps from one match to the next.

import { button, h, put } from "../../dom.js";
import { whole } from "../../format.js";
import { onPageKey } from "../../place.js";
import { filters } from "../../widgets.js";
import { watchUntil } from "./shared.js";

/** `goTo(seq)` shows an entry, and with null the page as it is under the new words. */
export function matchFinder(sessionId, query, signal, goTo) {
  const count = h("span.count", { role: "status" }),
    element = h("div.matches");
  const steps = h(
    "div.buttons",
    { hidden: true },
    button("Previous", () => step(-1)),
    button("Next", () => step(1)),
  );
  let matches = [],
    more = false,
    callOff;
  const current = () => parseInt(query.get("at") ?? "");

  function show() {
    const place = matches.indexOf(current()) + 1;
    const all = `${more ? "the latest " : ""}${whole(matches.length)}`;
    const found = place ? `${whole(place)} of ${all}` : `${all} found`;
    put(count, query.get("q") && (matches.length ? found : "No message matches"));
    steps.hidden = matches.length === 0;
  }

  function step(direction) {
    if (!matches.length) return;
    const next = matches.find((seq) => seq > current()) ?? matches[0];
    const previous = matches.findLast((seq) => seq < current()) ?? matches.at(-1);
    goTo(direction > 0 ? next : previous);
    show();
  }

  function search(isTyped) {
    function found(answer) {
      ({ matches, more } = answer);
      if (isTyped) goTo(matches.includes(current()) ? current() : (matches.at(-1) ?? null));
      show();
      return true;
    }
    callOff?.();
    if (!query.get("q")) return found({ matches: [], more: false });
    const path = `sessions/${encodeURIComponent(sessionId)}/matches?${new URLSearchParams({ q: query.get("q") })}`;
    callOff = watchUntil(path, signal, found, (error) => put(count, error.message));
  }

  put(element, filters(query, () => search(true), { q: "Search this session" }), count, steps);
  search(false);
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input") && !event.isComposing) step(event.shiftKey ? 1 : -1);
  });
  onPageKey(signal, { "/": () => element.querySelector("input")?.focus(), n: () => step(1), p: () => step(-1) });
  return element;
}
