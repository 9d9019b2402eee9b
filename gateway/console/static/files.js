// Fetches files and pictures. The daemon gives each a type that browsers only save, so that none can run as a page.

import { request } from "./api.js";
import { h } from "./dom.js";

const WIDEST = 480;
const TALLEST = 360;

async function withUrl(path, use) {
  const url = URL.createObjectURL(await (await request(path)).blob());
  use(url);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export const download = (path, name) => withUrl(path, (href) => h("a", { href, download: name }).click());

/** With `sides`, it takes its room before it loads, so that no button slides under the pointer. */
export function picture(path, name, sides) {
  const element = h("img.picture", { alt: name });
  if (sides) {
    const [width, height] = sides;
    element.style.width = `${width * Math.min(1, WIDEST / width, TALLEST / height)}px`;
    element.style.aspectRatio = `${width} / ${height}`;
  }
  withUrl(path, (url) => (element.src = url)).catch(() => (element.alt = `${name} can't be shown.`));
  return element;
}
