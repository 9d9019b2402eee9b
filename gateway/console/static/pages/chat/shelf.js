// Keeps files in the browser, in IndexedDB, since they are too large for its other storage.

const FILES = "files";
let database;
/** Changes are made in the order in which they were asked for. */
let latest = Promise.resolve();

function open() {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(`${location.pathname} shelf`);
    opening.onupgradeneeded = () => opening.result.createObjectStore(FILES);
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
}

async function transact(mode, act) {
  const transaction = (await (database ??= open())).transaction(FILES, mode);
  const request = act(transaction.objectStore(FILES));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

/** Gives `fallback` if the browser has no room, or allows no such storage. */
const inTurn = (work, fallback) => (latest = latest.then(work).catch(() => fallback));

/** A copy of the bytes, since a file that was chosen from the disk may change or go. */
async function copyOf(file) {
  const { name, type, lastModified } = file;
  return { name, type, lastModified, data: await file.arrayBuffer() };
}

async function store(name, files) {
  const copies = await Promise.all(files.map(copyOf));
  await transact("readwrite", (all) => (files.length ? all.put(copies, name) : all.delete(name)));
  return true;
}

async function fetchFiles(name) {
  const copies = (await transact("readonly", (all) => all.get(name))) ?? [];
  return copies.map(({ data, name: fileName, ...details }) => new File([data], fileName, details));
}

/** Says whether the files are now kept under this name. With none, the name is forgotten. */
export const shelve = (name, files) => inTurn(() => store(name, files), false);

export const clearShelf = () => inTurn(() => transact("readwrite", (all) => all.clear()));

/** The files that are kept under this name. */
export const shelved = (name) => inTurn(() => fetchFiles(name), []);
