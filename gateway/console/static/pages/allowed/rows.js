// Draws one thing that has been allowed, or one grant that is on offer, with its button.

import { button, h } from "../../dom.js";
import { counted, moment } from "../../format.js";
import { meta, person, sessionLink, when } from "../../widgets.js";

const called = ({ id, name }) => name || id;
/** For a question. People choose their own names, so two may have the same. */
const inFull = ({ id, name }) => (name ? `${name} (${id})` : id);
const joined = (pieces) => pieces.flatMap((piece, place) => [place > 0 && " and ", piece]);
const place = ({ instance, place: name }) => h("span", { title: instance }, `in ${name}`);

function origin({ origin: how, givers, given_at: at, is_from_config: isFromConfig }) {
  if (isFromConfig) return "From the config";
  if (!how) return at ? ["Since ", when(at), ", giver not recorded"] : "Giver and time not recorded";
  return [how, givers.length > 0 && [" ", joined(givers.map(person))], at && [", ", when(at)]];
}

function lastUse({ last_used: at, what }) {
  const verb = what ? "used" : "active";
  if (at === null) return `Last ${what ? "use" : "activity"} not recorded`;
  return at ? [`Last ${verb} `, when(at)] : `Not ${verb} yet`;
}

function actionFor(label, subject, action, style) {
  return Object.assign(button(label, action, style), { ariaLabel: `${label}: ${subject}` });
}

/** `post` calls a route, and says what came of it. */
export function allowanceRow(row, post) {
  const { subject, id, what, kind, holder, instance, session, note, action, question } = row;
  const named = (form) => [what, holder && form(holder)].filter(Boolean).join(", for ");
  const isMeant = () => !question || confirm(`${action}: ${named(inFull)}?\n\n${question}`);
  const revoke = () => isMeant() && post("allowed/revoke", { subject, id });
  return h(
    "div.row",
    { "data-key": `${subject} ${id}` },
    h(
      "div.main",
      h("div.title", what ? h(subject === "grants" ? "code" : "bdi", { dir: "auto" }, what) : person(holder)),
      meta(
        session ? sessionLink(session, kind) : kind,
        holder && (what ? ["for ", person(holder)] : holder.name && holder.id),
        instance && place(row),
      ),
      meta(origin(row), lastUse(row)),
      note && h("p.note", note),
    ),
    action && actionFor(action, named(called), revoke, "danger"),
  );
}

export function repeatRow(row, post) {
  const { id, grant, patterns, count, denials, first, last, requester, session, objection } = row;
  const named = `${grant}, for ${called(requester)}`;
  const warning = denials > 0 && `It would also have allowed ${counted(denials, "denied request")}.`;
  const question = [`Always allow this for ${inFull(requester)}, in ${row.place}?`, patterns.join("\n"), warning];
  const give = () => confirm(question.filter(Boolean).join("\n\n")) && post(`repeats/${id}`, {});
  const isShortened = patterns.join(", ") !== grant; // The card then pointed to its own list of hosts.
  return h(
    "div.row",
    { "data-key": `repeat ${id}` },
    h(
      "div.main",
      h("div.title", h("code", { dir: "auto" }, isShortened ? patterns.join(", ") : grant)),
      meta(h("strong", `Approved ${counted(count, "time")}`), ["for ", person(requester)], place(row)),
      meta(`Since ${moment(first)}`, sessionLink(session, `Latest ${moment(last)}`)),
      warning && h("p.warning", warning),
      objection && h("p.note", objection),
    ),
    !objection && actionFor("Always allow", named, give, "primary"),
  );
}
