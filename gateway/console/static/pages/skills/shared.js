// What the list of skills, the form for a new one and a skill's own page have in common.

import { button, h } from "../../dom.js";
import { whole } from "../../format.js";

export const kindOf = (place) => (place.has_commands ? "command" : "skill");

/** Where a skill comes from, which also says who has it. `chats` has the names of instances. */
export function named({ origin, agent, chat, folder }, chats) {
  if (origin === "learned") return `Learned in ${chats[chat]}`;
  if (origin === "workspace") return `Workspace of ${agent} (${folder})`;
  if (origin === "agent") return `Folder of ${agent} (${folder})`;
  return origin === "home" ? "Home, for every agent" : "Bundled";
}

export const labelled = (text, control) => h("label.labelled", h("span", text), control);

/** A row of fields that Enter submits too. */
export function form(fields, label, action) {
  const go = button(label, () => element.reportValidity() && action());
  const submitted = (event) => {
    event.preventDefault();
    go.click();
  };
  const element = h("form.fields", { onsubmit: submitted }, fields, go);
  return element;
}

/** Which namesakes take its place, and whose place it takes. `shown` draws one of them. */
export function namesakes({ hidden_by, hides, is_hidden }, shown) {
  const sentence = (start, { listed, more }) =>
    listed.length &&
    h(
      "p.note",
      start,
      listed.map((one, place) => [place && "; ", shown(one)]),
      more && `; and ${whole(more)} more`,
    );
  return [
    sentence(is_hidden ? "Overridden by: " : "Overridden for some by: ", hidden_by),
    sentence("Overrides: ", hides),
  ];
}
