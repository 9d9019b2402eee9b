// Raises a notification for each new card, in a browser whose owner has asked for that.

import { kept } from "./api.js";
import { here } from "./place.js";
import { iconButton } from "./widgets.js";

const PAGES_WITH_CARDS = ["chat", "approvals", "review"];
const REMEMBERED = 100;
// Phones show only the notifications of a service worker, and browsers have those only over HTTPS and on localhost.
const isPossible = "Notification" in window && "serviceWorker" in navigator;
const WORKER = "static/notification_worker.js";
const workersUrl = window.trustedTypes?.createPolicy("worker", { createScriptURL: () => WORKER }).createScriptURL("");

const isOn = () => isPossible && Notification.permission === "granted" && Boolean(kept.get("notifying"));

async function worker() {
  const registration = await navigator.serviceWorker.register(workersUrl ?? WORKER);
  const starting = registration.installing ?? registration.waiting;
  while (!registration.active && starting.state !== "redundant") {
    await new Promise((resume) => starting.addEventListener("statechange", resume, { once: true }));
  }
  return registration;
}

/** `cards` are the latest that wait for this person. The notification of any other is taken down. */
export async function announce(cards) {
  // All tabs share this list, so that only one of them announces a card.
  const known = kept.get("announced") ?? [];
  const fresh = cards.filter(({ id }) => !known.includes(id));
  if (fresh.length) kept.set("announced", [...known, ...fresh.map(({ id }) => id)].slice(-REMEMBERED));
  if (!isOn()) return;
  const registration = await worker();
  for (const shown of await registration.getNotifications()) {
    if (!cards.some(({ id }) => id === shown.tag)) shown.close();
  }
  if (document.hasFocus() && PAGES_WITH_CARDS.includes(here().page)) return;
  for (const { id, subject, asker, address } of fresh) {
    const data = { page: location.origin + location.pathname, address };
    await registration.showNotification(`Approval needed: ${subject}`, { body: `Asked by ${asker}`, tag: id, data });
  }
}

async function toggle() {
  if (!isPossible) throw new Error("This browser has no notifications here. They need HTTPS or localhost.");
  if (isOn()) {
    await announce([]);
    kept.remove("notifying");
    return "Notifications are off.";
  }
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("The browser blocks this site's notifications. Allow them in its settings.");
  }
  await worker();
  kept.set("notifying", true);
  return "A new card raises a notification while the console is open in a tab.";
}

export function notificationSwitch() {
  async function press() {
    const answer = await toggle();
    element.ariaPressed = `${isOn()}`;
    return { answer };
  }
  const element = iconButton("bell", "Notify me of new cards", press);
  element.ariaPressed = `${isOn()}`;
  return element;
}

if (isPossible) navigator.serviceWorker.onmessage = ({ data: address }) => (location.hash = address);
