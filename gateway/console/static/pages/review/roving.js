// Makes a long list of controls one stop for Tab. The arrow keys move within it.

const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity };

/** Makes this the control at which Tab enters the list. The others have a `tabindex` of -1. */
export function enterAt(list, control) {
  for (const other of list.querySelectorAll('[tabindex="0"]')) other.tabIndex = -1;
  if (control) control.tabIndex = 0;
}

export function roving(list, selector) {
  list.addEventListener("focusin", ({ target }) => target.matches(selector) && enterAt(list, target));
  list.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(STEPS, event.key) || !event.target.matches(selector)) return;
    event.preventDefault();
    const controls = [...list.querySelectorAll(selector)];
    const place = controls.indexOf(event.target) + STEPS[event.key];
    controls[Math.max(0, Math.min(place, controls.length - 1))].focus();
  });
  return list;
}
