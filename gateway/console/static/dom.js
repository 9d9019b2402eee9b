// Builds elements. A string always becomes a text node: nothing in the console parses HTML.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replaces an element's children. Lists are flattened, and what is false or empty is left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** `h("p.note", {dir: "auto"}, "text")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ").trim();
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function toast(text) {
  const note = h("span", text);
  put(document.getElementById("toast"), text && note);
  setTimeout(() => note.remove(), 5000);
}

/**
 * A button that ignores presses while its action runs, and shows the action's answer or its error.
 * It ignores the second click of a double click too, since the first may have moved it under the pointer.
 */
export function button(label, action, style = "") {
  async function press({ currentTarget: element, detail: clicks }) {
    if (element.ariaBusy || clicks > 1) return;
    element.ariaBusy = "true";
    try {
      toast((await action())?.answer);
    } catch (error) {
      toast(error.message);
    }
    element.ariaBusy = null;
  }
  return h(`button.${style}`, { type: "button", onclick: press }, label);
}
