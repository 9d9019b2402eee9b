// Draws the frame, and in it the page that the address names.

import { api, kept, pause, watch } from "./api.js";
import { button, h, put } from "./dom.js";
import { icon } from "./icons.js";
import { signIn } from "./signin.js";
import approvals from "./pages/approvals.js";
import audit from "./pages/audit.js";
import chat from "./pages/chat.js";
import health from "./pages/health.js";
import schedules from "./pages/schedules.js";
import sessions from "./pages/sessions.js";
import spend from "./pages/spend.js";

const PAGES = { chat, approvals, sessions, audit, schedules, health, spend };
const app = document.getElementById("app"),
  root = document.documentElement;
const titled = (name) => name[0].toUpperCase() + name.slice(1);
let me,
  counts = {},
  leaving = new AbortController();

function leave() {
  leaving.abort();
  return (leaving = new AbortController()).signal;
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  kept.set("theme", (root.dataset.theme = wanted === system ? "" : wanted));
}

function showSignIn(token) {
  leave();
  me = null;
  put(app, signIn(token, route));
}

function navigation(current, signal) {
  const badges = Object.fromEntries(Object.keys(PAGES).map((name) => [name, h(`span.badge.${name}`)]));
  function count(now) {
    counts = now;
    for (const [name, number] of Object.entries(now)) put(badges[name], number && `${number}`);
    document.title = `${now.approvals ? `(${now.approvals}) ` : ""}${titled(current)} · Sayso`;
  }
  count(counts);
  watch(() => "counts", signal, count);
  const link = (name) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": name === current && "page" },
      icon(name),
      h("span", titled(name)),
      badges[name],
    );
  return h("nav", { "aria-label": "Pages" }, Object.keys(PAGES).map(link));
}

function account() {
  const tool = (name, label, action) =>
    Object.assign(button(icon(name), action, "quiet"), { title: label, ariaLabel: label });
  return h(
    "div.account",
    h("div.who", h("bdi", me.name || "Owner"), h("small", me.id)),
    tool("theme", "Switch between light and dark", switchTheme),
    tool("leave", "Sign out", () => api("signout", {}).then(() => showSignIn())),
  );
}

async function route() {
  const token = location.hash.match(/^#signin=(\w+)/)?.[1];
  if (token || !kept.get("key")) return showSignIn(token);
  const signal = leave();
  while (!me && !signal.aborted) {
    me = await api("me").catch(async (error) => {
      if (!signal.aborted) put(app, h("main.signin", h("p.problem", error.message)));
      await pause(2000);
    });
  }
  if (signal.aborted) return;
  const [, asked, argument = ""] = location.hash.split("/");
  const name = Object.hasOwn(PAGES, asked) ? asked : "chat";
  const main = h(`main.page.${name}`, { tabindex: -1 }, PAGES[name]({ me, argument, signal }));
  const brand = h("div.brand", h("img", { src: "static/logo.svg", alt: "" }), "Sayso");
  put(app, h("div.frame", brand, navigation(name, signal), main, account()));
  ((matchMedia("(pointer: fine)").matches && main.querySelector("textarea")) || main).focus();
}

root.dataset.theme = kept.get("theme") ?? "";
addEventListener("hashchange", route);
// Another tab may have signed in as someone else.
addEventListener("storage", ({ key }) => key?.endsWith(" key") && location.reload());
addEventListener("signedout", () => showSignIn());
route();
