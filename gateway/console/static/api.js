// Talks to the daemon. Every path is relative, so that a proxy may add a prefix.

/** Two consoles may share an origin, each under a path of its own. */
const PREFIX = `${location.pathname} `;

const storedIn = (storage) => ({
  get: (name) => JSON.parse(storage.getItem(PREFIX + name)),
  set: (name, value) => storage.setItem(PREFIX + name, JSON.stringify(value)),
  remove: (name) => storage.removeItem(PREFIX + name),
  names: () => Object.keys(storage).flatMap((name) => (name.startsWith(PREFIX) ? [name.slice(PREFIX.length)] : [])),
});

/** What this browser keeps for this console. */
export const kept = storedIn(localStorage);
/** What only this tab keeps. It outlasts a reload. */
export const keptByTab = storedIn(sessionStorage);

/** `hear` gets the name of whatever another tab changes in `kept`. */
export function onKeptElsewhere(hear, signal) {
  addEventListener("storage", ({ key }) => key?.startsWith(PREFIX) && hear(key.slice(PREFIX.length)), { signal });
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Whether the daemon answers. The window gets the event `connection` when that changes. */
export const connection = { lostAt: null, answeredAt: null };

function noteAnswer(isAnswered) {
  const wasAnswered = connection.lostAt === null;
  if (isAnswered) Object.assign(connection, { lostAt: null, answeredAt: Date.now() / 1000 });
  else connection.lostAt ??= Date.now() / 1000;
  if (isAnswered !== wasAnswered) dispatchEvent(new Event("connection"));
}

/**
 * With a body it is a POST. The error that it throws has the `status`, which is 0 if nothing answered, and
 * `isOffline` if the daemon itself didn't, as when a proxy answers in its place.
 */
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
  const { error } = (response?.ok ? null : await response?.json().catch(() => null)) ?? {};
  const isOffline = !response || (response.status >= 502 && typeof error !== "string");
  const wasCalledOff = signal?.aborted && signal.reason.name !== "TimeoutError";
  if (!wasCalledOff) noteAnswer(!isOffline);
  if (response?.ok) return response;
  if (response?.status === 401) dispatchEvent(new Event("signedout"));
  const message = isOffline ? "Sayso can't be reached." : (error ?? `The server answered ${response.status}.`);
  throw Object.assign(new Error(message), { status: response?.status ?? 0, isOffline });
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

/**
 * Draws what `path()` gives, now and whenever it changes. Returns a function that looks again at once.
 * What was drawn stays while the daemon is offline, which the frame says. Any other error goes to `fail`.
 * For what is costly to list, `rest` gives the milliseconds between looks, and a hidden tab looks only once.
 */
export function watch(path, signal, draw, fail, { patience = 60_000, rest } = {}) {
  let last, looking;
  async function look() {
    looking?.abort();
    const mine = (looking = new AbortController());
    const until = AbortSignal.any([signal, mine.signal, AbortSignal.timeout(patience)]);
    const outcome = await request(path(), undefined, until)
      .then((response) => response.text())
      .catch((error) => error);
    if (signal.aborted || mine !== looking) return;
    looking = null;
    if (typeof outcome === "string") {
      if (outcome !== last) draw(JSON.parse((last = outcome)));
    } else if (last === undefined || (outcome.status && !outcome.isOffline)) {
      last = undefined;
      fail?.(outcome);
    }
  }
  const lookIfIdle = async () => looking || look();
  document.addEventListener("visibilitychange", () => document.hidden || lookIfIdle(), { signal });
  addEventListener("connection", () => connection.lostAt || lookIfIdle(), { signal });
  (async () => {
    while (!signal.aborted) {
      if (!(rest && document.hidden && last)) await lookIfIdle().catch(reportError);
      await pause(rest?.() ?? (document.hidden ? 15_000 : 3000));
    }
  })();
  return look;
}
