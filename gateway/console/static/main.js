// Shows the page that the address names, or the way to sign in.

import { api, kept, onKeptElsewhere, pause } from "./api.js";
import { h, put } from "./dom.js";
import { frame } from "./frame.js";
import { here, keepPlace } from "./place.js";
import { signIn, tokenInAddress } from "./signin.js";
import { forgetOtherSignIn, leaveSignedOut } from "./signout.js";
import allowed from "./pages/allowed.js";
import approvals from "./pages/approvals.js";
import audit from "./pages/audit.js";
import chat from "./pages/chat.js";
import { startOutbox } from "./pages/chat/outbox.js";
import health from "./pages/health.js";
import memory from "./pages/memory.js";
import review from "./pages/review.js";
import schedules from "./pages/schedules.js";
import sessions from "./pages/sessions.js";
import skills from "./pages/skills.js";
import spend from "./pages/spend.js";

const PAGES = { chat, approvals, review, sessions, allowed, memory, skills, audit, schedules, health, spend };
const app = document.getElementById("app");
/** Once someone is signed in: who it is, the frame's way to show a page, and what ends the frame. */
let signedIn = null;
let leaving = new AbortController();

/** Ends the page that is shown, and gives the signal that will end the next. */
function leave() {
  leaving.abort();
  return (leaving = new AbortController()).signal;
}

function showSignIn() {
  leave();
  signedIn?.ending.abort();
  signedIn = null;
  forgetOtherSignIn();
  put(app, signIn(route));
}

async function enter(signal) {
  while (!signal.aborted) {
    const me = await api("me", undefined, AbortSignal.timeout(10_000)).catch((error) => error);
    if (signal.aborted) return;
    if (!(me instanceof Error)) {
      forgetOtherSignIn();
      const ending = new AbortController();
      const { element, show } = frame(me, ending.signal);
      put(app, element);
      startOutbox(me);
      signedIn = { me, show, ending };
      return;
    }
    put(app, h("main.signin", h("p.problem", { role: "alert" }, me.message), h("p", "This page keeps trying.")));
    await pause(2000);
  }
}

async function route() {
  if (tokenInAddress() || !kept.get("key")) return showSignIn();
  const signal = leave();
  if (!signedIn) await enter(signal);
  if (signal.aborted) return;
  const { page, argument, query } = here();
  const name = Object.hasOwn(PAGES, page) ? page : "chat";
  const main = h(`main.page.${name}`, { tabindex: -1 });
  keepPlace(name, main, signal);
  signedIn.show(name, put(main, PAGES[name]({ me: signedIn.me, argument, query, signal })));
  const box = name === "chat" && matchMedia("(pointer: fine)").matches && main.querySelector("textarea");
  (box || main).focus({ preventScroll: true });
}

document.documentElement.dataset.theme = kept.get("theme") ?? "";
addEventListener("hashchange", route);
// Another tab may have signed in as someone else, or signed out.
onKeptElsewhere((name) => {
  if (name !== "key") return;
  if (kept.get("key")) location.reload();
  else leaveSignedOut();
});
addEventListener("signedout", () => app.querySelector(".signin h1") || showSignIn());
route();
