// Finds a page of the audit log's records. The log is gone through once, and then only its newest stretch is watched.

import { api, pause, watch } from "../../api.js";

export const ROWS = 50;
const UNFINISHED = ["waiting", "approved", "running"];

/** Calls `draw` with what has been found so far, whenever that changes, until `signal` aborts. */
export function searchAudit(wanted, signal, draw, fail) {
  const records = new Map();
  const names = {};
  const places = {};
  /** How far the search has come: `rest` is the time from which it would go on, or null at the log's start. */
  let progress = null;
  /** The stretch that is watched. */
  let near = null;

  const newestFirst = () => [...records.values()].sort((one, other) => other.at - one.at);
  const isLooking = () => progress.rest !== null && records.size < ROWS;

  function take(stretch) {
    for (const record of stretch.records) records.set(record.id, record);
    Object.assign(names, stretch.names);
    Object.assign(places, stretch.places);
  }

  function show() {
    const all = newestFirst();
    // Records that share a time share a page, since the next page starts before that time.
    const shown = all.filter(({ at }) => all.length <= ROWS || at >= all[ROWS - 1].at);
    const hasOlder = shown.length < all.length || progress.rest !== null;
    draw({ records: shown, names, places, hasOlder, ...progress, isLooking: isLooking() });
  }

  async function lookFurther() {
    const mine = progress;
    mine.isBusy = true;
    while (mine === progress && isLooking()) {
      const path = `audit?${new URLSearchParams({ ...wanted, before: mine.rest, far: "yes" })}`;
      const stretch = await api(path, undefined, signal).catch((error) => error);
      if (signal.aborted || mine !== progress) return;
      if (stretch instanceof Error) {
        if (!stretch.isOffline) fail(stretch);
        await pause(3000);
        continue;
      }
      take(stretch);
      Object.assign(mine, { rest: stretch.rest, looked: mine.looked + stretch.looked });
      show();
    }
    mine.isBusy = false;
  }

  function hear(stretch) {
    // So much may have come in that this stretch doesn't reach back to the one before it.
    const followsOn = near?.newest && stretch.rest !== null && stretch.rest <= near.newest;
    if (!followsOn) progress = { rest: stretch.rest, looked: stretch.looked };
    for (const { id, at } of newestFirst()) {
      if (!followsOn || at >= stretch.rest || stretch.also.includes(id)) records.delete(id);
    }
    near = stretch;
    take(stretch);
    show();
    if (!progress.isBusy) lookFurther();
  }

  function nearPath() {
    const unfinished = newestFirst()
      .slice(0, ROWS)
      .filter(({ at, result }) => at < near.rest && UNFINISHED.includes(result));
    return `audit?${new URLSearchParams([...Object.entries(wanted), ...unfinished.map(({ id }) => ["also", id])])}`;
  }

  watch(nearPath, signal, hear, fail);
}
