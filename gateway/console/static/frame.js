// What stands around every page: the navigation with its counts, the account, the tab's title, and word of an outage.

import { connection, kept, watch } from "./api.js";
import { h, put } from "./dom.js";
import { moment } from "./format.js";
import { icon } from "./icons.js";
import { announce, notificationSwitch } from "./notifications.js";
import { lastAddress } from "./place.js";
import { signOut } from "./signout.js";
import { iconButton } from "./widgets.js";

const MAIN_PAGES = ["chat", "approvals", "sessions", "allowed"];
/** On a phone these are behind "More". */
const OTHER_PAGES = ["memory", "skills", "audit", "schedules", "health", "spend"];
const LISTED_UNDER = { review: "approvals" };
/** Milliseconds of silence after which a daemon that hangs counts as offline. */
const PATIENCE = 10_000;
const MOST_COUNTED = 99;

const root = document.documentElement;
const titled = (name) => name[0].toUpperCase() + name.slice(1);
const shown = (count) => (count > MOST_COUNTED ? `${MOST_COUNTED}+` : count ? `${count}` : "");

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  kept.set("theme", (root.dataset.theme = wanted === system ? "" : wanted));
}

function account(me) {
  return h(
    "div.account",
    h("div.who", h("bdi", me.name || "Owner"), h("small", me.id)),
    notificationSwitch(),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Sign out", signOut),
  );
}

function navigation(signal) {
  const badge = (page) => h("span.badge", { "data-page": page });
  const link = (name) => [name, h("a", icon(name), h("span", titled(name)), badge(name))];
  const links = Object.fromEntries([...MAIN_PAGES, ...OTHER_PAGES].map(link));
  const more = h("button.more", { "aria-label": "More" }, icon("more"), h("span", "More"), badge("health"));
  const setOpen = (isOpen) => (more.ariaExpanded = `${isOpen}`);
  const toggle = ({ target }) => setOpen(more.contains(target) && more.ariaExpanded !== "true");
  document.addEventListener("click", toggle, { signal });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && setOpen(false), { signal });
  setOpen(false);

  /** Each link leads to where the person last was on its page. That of the current page leads to its start. */
  function point(current) {
    for (const [name, each] of Object.entries(links)) {
      each.href = name === current ? `#/${name}` : lastAddress(name);
      each.ariaCurrent = name === (LISTED_UNDER[current] ?? current) ? "page" : null;
    }
    if (current === "chat") links.chat.href = location.hash || "#/chat";
    more.classList.toggle("current", OTHER_PAGES.includes(current));
  }

  const of = (names) => names.map((name) => links[name]);
  return {
    element: h("nav", { "aria-label": "Pages" }, of(MAIN_PAGES), more, h("div.others", of(OTHER_PAGES))),
    point,
  };
}

export function frame(me, signal) {
  const nav = navigation(signal);
  const outage = h("div.outage", { role: "alert" });
  const brand = h("div.brand", h("img", { src: "static/logo.svg", alt: "" }), "Sayso");
  const element = h("div.frame", brand, nav.element, outage, h("main"), account(me));
  let current = "chat",
    counts = {};

  function showState() {
    const isOffline = connection.lostAt !== null;
    root.classList.toggle("offline", isOffline);
    for (const badge of nav.element.querySelectorAll(".badge")) {
      put(badge, !isOffline && shown(counts[badge.dataset.page]));
    }
    const state = isOffline ? "Offline · " : counts.approvals ? `(${shown(counts.approvals)}) ` : "";
    document.title = `${state}${titled(current)} · Sayso`;
  }

  function showOutage() {
    const at = moment(connection.answeredAt);
    const since = `It last answered at ${at}, so this page may be out of date. Reconnecting…`;
    put(outage, connection.lostAt && h("p", h("strong", "Sayso is offline."), ` ${since}`));
    showState();
  }

  function hear(news) {
    counts = news.counts;
    showState();
    announce(news.cards);
  }

  watch(() => "pulse", signal, hear, null, { patience: PATIENCE });
  addEventListener("connection", showOutage, { signal });
  signal.addEventListener("abort", () => {
    root.classList.remove("offline");
    document.title = "Sayso";
    announce([]);
  });

  function show(name, main) {
    current = name;
    element.querySelector("main").replaceWith(main);
    nav.point(name);
    showState();
  }
  return { element, show };
}
