// The page for someone who is not signed in. A link is spent only by a press, never by being opened.

import { api, kept } from "./api.js";
import { h, put } from "./dom.js";

export function signIn(token, done) {
  const body = h("div.stack");
  const explain = (problem) =>
    put(
      body,
      problem && h("p.problem", { role: "alert" }, problem),
      h(
        "p",
        "To sign in, send ",
        h("code", "/console"),
        " to the bot in a private chat, or run ",
        h("code", "sayso console"),
        " where Sayso runs.",
      ),
    );

  async function redeem() {
    press.disabled = true;
    try {
      kept.set("key", (await api("signin", { token })).key);
      history.replaceState(null, "", "#/chat");
      done();
    } catch (error) {
      explain(error.message);
    }
  }

  const press = h("button.primary", { onclick: redeem }, "Sign in");
  if (token) put(body, h("p", "This link signs this browser in, and works once."), press);
  else explain();
  queueMicrotask(() => press.focus());
  return h("main.signin", h("img", { src: "static/logo.svg", alt: "" }), h("h1", "Sayso console"), body);
}
