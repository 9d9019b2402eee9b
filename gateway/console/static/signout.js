// Signs out, and leaves nothing in the browser for the next person at it to read.

import { api, kept, keptByTab } from "./api.js";
import { clearShelf } from "./pages/chat/shelf.js";

const PATIENCE = 5000;
/** What the browser keeps that holds nobody's words. Anything else is taken for something that was written. */
const WORDLESS = ["key", "theme", "notifying", "announced", "wanted", "new chat"];
const WOULD_BE_LOST =
  "This browser has messages, comments or edits that are not sent or saved. Signing out erases them. Sign out?";

const hasWords = (name) => !WORDLESS.includes(name) && kept.get(name)?.length !== 0;

/** It works while the daemon is offline too, since the cookie opens nothing without the key. */
export async function signOut() {
  if (kept.names().some(hasWords) && !confirm(WOULD_BE_LOST)) return;
  await api("signout", {}, AbortSignal.timeout(PATIENCE)).catch(() => null);
  await clearShelf();
  leaveSignedOut();
}

/** Every tab does this, whichever of them signed out. The page ends first, since it may keep something as it does. */
export function leaveSignedOut() {
  history.replaceState(null, "", location.pathname);
  dispatchEvent(new Event("signedout"));
  for (const name of kept.names()) if (name !== "theme") kept.remove(name);
  forgetOtherSignIn();
}

/** A tab's own storage serves one sign-in. The tab may have been closed or elsewhere when that ended. */
export function forgetOtherSignIn() {
  const signIn = kept.get("key")?.slice(0, 8);
  if (signIn && keptByTab.get("sign-in") === signIn) return;
  keptByTab.names().forEach(keptByTab.remove);
  if (signIn) keptByTab.set("sign-in", signIn);
}
