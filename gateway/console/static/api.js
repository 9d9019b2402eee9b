// Talks to the daemon. Every path is relative, so that a proxy may add a prefix.

/** What this browser keeps for this console. */
export const kept = {
  get: (name) => JSON.parse(localStorage.getItem(`${location.pathname} ${name}`)),
  set: (name, value) => localStorage.setItem(`${location.pathname} ${name}`, JSON.stringify(value)),
};

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** With a body it is a POST. The error that it throws has the `status`, which is 0 if nothing answered. */
export async function request(path, body, signal) {
  const headers = {
    "X-Console-Key": kept.get("key") ?? "",
    "X-Time-Zone": Intl.DateTimeFormat().resolvedOptions().timeZone ?? "",
  };
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers,
    signal,
  }).catch(() => null);
  if (response?.ok) return response;
  if (response?.status === 401) dispatchEvent(new Event("signedout"));
  const { error } = (await response?.json().catch(() => null)) ?? {};
  const message = error ?? (response ? `The server answered ${response.status}.` : "Sayso can't be reached.");
  throw Object.assign(new Error(message), { status: response?.status ?? 0 });
}

export const api = async (...args) => (await request(...args)).json();

/** Hands on each event until `signal` aborts, connecting again as needed. A break is the event `offline`. */
export async function follow(path, signal, hear) {
  while (!signal.aborted) {
    if (document.hidden) {
      await pause(250);
      continue;
    }
    const attempt = new AbortController();
    let silence;
    // A browser has six connections for a host, and tabs in the background must not use them up.
    document.addEventListener("visibilitychange", () => attempt.abort(), { signal: attempt.signal });
    try {
      const response = await request(path, undefined, AbortSignal.any([signal, attempt.signal]));
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", read; !(read = await reader.read()).done;) {
        clearTimeout(silence);
        silence = setTimeout(() => attempt.abort(), 45_000); // Three heartbeats were missed.
        const events = (rest + read.value).split("\n\n");
        rest = events.pop();
        for (const event of events) hear(JSON.parse(event.slice("data: ".length)));
      }
    } catch {
      // Reported below, like a stream that ended.
    }
    attempt.abort();
    clearTimeout(silence);
    if (!signal.aborted) hear({ kind: "offline" });
    await pause(1000);
  }
}

/** Draws what `path()` gives, now and whenever it changes. Returns a function that looks again at once. */
export function watch(path, signal, draw, fail) {
  let last,
    latest = 0;
  async function look() {
    const mine = ++latest;
    const outcome = await request(path(), undefined, signal)
      .then((response) => response.text())
      .catch((error) => error);
    if (signal.aborted || mine !== latest) return;
    if (outcome instanceof Error) return last ?? fail?.(outcome);
    if (outcome !== last) draw(JSON.parse((last = outcome)));
  }
  (async () => {
    for (await look(); !signal.aborted;) {
      await pause(document.hidden ? 15_000 : 3000);
      await look();
    }
  })();
  return look;
}
