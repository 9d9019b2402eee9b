// The page for someone who is not signed in. A link is spent only by a press, never by being opened.

import { api, kept } from "./api.js";
import { h, put } from "./dom.js";

/** Milliseconds for which a sign-in leads to the page that was wanted before it. */
const WANTED_FOR = 30 * 60_000;

export const tokenInAddress = () => location.hash.match(/^#signin=(\w+)/)?.[1];

const howTo = () =>
  h(
    "p",
    "To sign in, send ",
    h("code", "/console"),
    " to the bot in a private chat, or run ",
    h("code", "sayso console"),
    " where Sayso runs.",
  );

function withLink(token, done) {
  const body = h("div.stack");

  /** A card's link may have been opened before the sign-in link, and in another tab. */
  function goIn() {
    const wanted = kept.get("wanted");
    kept.remove("wanted");
    history.replaceState(null, "", wanted?.until > Date.now() ? wanted.address : "#/chat");
    done();
  }

  async function goInIfSpent() {
    const link = kept.get("key") && (await api("link", { token }).catch(() => null));
    if (link?.is_spent && body.isConnected) goIn();
  }

  async function redeem() {
    if (press.ariaBusy) return;
    press.ariaBusy = "true";
    try {
      kept.set("key", (await api("signin", { token }, AbortSignal.timeout(20_000))).key);
      goIn();
    } catch (error) {
      const isFinal = error.status >= 400 && error.status < 500 && error.status !== 429;
      const problem = h("p.problem", { role: "alert" }, error.message, !isFinal && " Try again in a moment.");
      put(body, problem, isFinal ? howTo() : press);
      press.focus();
      if (isFinal) await goInIfSpent();
    }
    press.ariaBusy = null;
  }

  const press = h("button.primary", { onclick: redeem }, "Sign in");
  queueMicrotask(() => press.focus());
  goInIfSpent();
  return put(body, h("p", "This link signs this browser in, and works once."), press);
}

export function signIn(done) {
  const token = tokenInAddress();
  if (location.hash.startsWith("#/")) kept.set("wanted", { address: location.hash, until: Date.now() + WANTED_FOR });
  const body = token ? withLink(token, done) : howTo();
  return h("main.signin", h("img", { src: "static/logo.svg", alt: "" }), h("h1", "Sayso console"), body);
}
