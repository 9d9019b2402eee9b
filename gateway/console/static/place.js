// Where the person is: the address with its filters, and for each page where they last were in it.

import { keptByTab } from "./api.js";

const ADDRESSES_KEPT = 40;

/** The parts of an address such as `#/sessions/abc?q=word`. */
export function here() {
  const [, page = "", argument = "", query = ""] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  return { page, argument, query: new URLSearchParams(query) };
}

/** The address or the route with these values as its query. Empty ones are left out. */
export function withQuery(path, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0));
  return query.size ? `${path}?${query}` : path;
}

/** Writes these values into the address, and into a page's `query`, with no redraw. An empty one is taken out. */
export function setQuery(values, query) {
  for (const [name, value] of Object.entries(values)) {
    if (value || value === 0) query?.set(name, value);
    else query?.delete(name);
  }
  const all = { ...Object.fromEntries(here().query), ...values };
  history.replaceState(null, "", withQuery(location.hash.split("?")[0], all));
  dispatchEvent(new Event("query"));
}

/** What this tab knows of each address that it has shown, the latest first. */
const visits = () => keptByTab.get("visits") ?? [];

/** The address at which the person last was on this page. */
export const lastAddress = (page) => visits().find((visit) => visit.page === page)?.address ?? `#/${page}`;

/** Brings back what was open and how far `main` was scrolled at this address, and keeps both until `signal` aborts. */
export function keepPlace(page, main, signal) {
  let address = location.hash || `#/${page}`;
  let owed = visits().find((visit) => visit.address === address);

  // A page's rows arrive after it is drawn, so this is tried at each change, until it works or the person moves on.
  function restore() {
    if (!owed) return;
    for (const fold of main.querySelectorAll("details")) fold.open ||= owed.open.includes(fold.dataset.key);
    if (owed.scroll) main.scrollTop = owed.scroll;
    const areAllOpen = main.querySelectorAll("details[open]").length >= owed.open.length;
    if (areAllOpen && main.scrollTop >= owed.scroll - 1) owed = null;
  }

  function note() {
    const open = [...main.querySelectorAll("details[open][data-key]")].map((fold) => fold.dataset.key);
    const visit = owed ?? { page, address, open, scroll: main.scrollTop };
    const others = visits().filter((other) => other.address !== address);
    keptByTab.set("visits", [visit, ...others].slice(0, ADDRESSES_KEPT));
  }

  const changes = new MutationObserver(restore);
  changes.observe(main, { childList: true, subtree: true });
  for (const name of ["wheel", "pointerdown", "keydown"]) {
    main.addEventListener(name, () => (owed = null), { passive: true });
  }
  addEventListener("query", () => (address = location.hash) && owed && (owed.address = address), { signal });
  addEventListener("pagehide", note, { signal });
  signal.addEventListener("abort", () => {
    changes.disconnect();
    note();
  });
}

/** Runs `actions[key]` when that key is pressed by itself, unless the person is typing. */
export function onPageKey(signal, actions) {
  function pressed(event) {
    const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  }
  document.addEventListener("keydown", pressed, { signal });
}
