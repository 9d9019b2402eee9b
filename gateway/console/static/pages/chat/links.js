// Keeps a sign-in link that still works out of all that the browser stores.

export const hideLinks = (text) => text.replace(/(?<=#signin=)[0-9a-f]+/g, "[hidden]");
