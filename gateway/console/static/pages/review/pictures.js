// Shows a picture before and after. The daemon sends a copy that it has drawn itself, and never the file.

import { api } from "../../api.js";
import { h, put } from "../../dom.js";
import { bytes } from "../../format.js";

async function fill(figure, title, name, path, signal) {
  try {
    const { image, size, remark } = await api(path, undefined, signal);
    const data = Uint8Array.from(atob(image.base64), (character) => character.charCodeAt(0));
    const src = URL.createObjectURL(new Blob([data], { type: image.media_type }));
    const sides = remark.includes("pixels") ? "" : `${image.width} by ${image.height} pixels.`;
    const about = `${bytes(size)}. ${sides} ${remark}`;
    const picture = h("img", { src, alt: `${name}, ${title.toLowerCase()}`, onload: () => URL.revokeObjectURL(src) });
    put(figure, h("figcaption", h("strong", title), ` ${about}`), picture);
  } catch (error) {
    put(figure, h("figcaption", h("strong", title)), h("p.problem", error.message));
  }
}

/** Each picture costs the daemon a process, so it is asked for only once it comes into view. */
export function pictures({ name, change, pictures: sides }, path, signal) {
  function figure(side, title) {
    const words = sides[side] ? "Loading…" : "This version is not a picture.";
    const element = h(`figure.${side}`, h("figcaption", h("strong", title)), h("p.about", words));
    if (!sides[side]) return element;
    const watcher = new IntersectionObserver((seen) => {
      if (!seen.some((each) => each.isIntersecting)) return;
      watcher.disconnect();
      fill(element, title, name, `${path}/${side}`, signal);
    });
    watcher.observe(element);
    return element;
  }
  return h(
    "div.pictures",
    change !== "new" && figure("before", "Before"),
    change !== "deleted" && figure("after", "After"),
  );
}
