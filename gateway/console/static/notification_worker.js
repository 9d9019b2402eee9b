// The service worker. It sees no request, and only leads from a notification to its card.

async function lead({ page, address }) {
  const tabs = await clients.matchAll({ type: "window", includeUncontrolled: true });
  const tab = tabs.find(({ url }) => url.split("#")[0] === page);
  if (!tab) return clients.openWindow(page + address);
  tab.postMessage(address);
  return tab.focus();
}

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(lead(event.notification.data));
});
