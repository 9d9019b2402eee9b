// What has been allowed: grants, hosts, logins and people, and the grants that would spare cards which keep coming.

import { api, pause } from "../api.js";
import { button, h, put } from "../dom.js";
import { counted, moment, whole } from "../format.js";
import { setQuery } from "../place.js";
import { filters, heading, list, meta, person, redraw, sessionLink, when } from "../widgets.js";

const SECTIONS = {
  repeats: { title: "Approved again and again", tab: "Repeats" },
  grants: { title: "Grants", none: "There are no grants. A card's Allow buttons give them." },
  hosts: { title: "Hosts", none: "No host is open without a card." },
  logins: { title: "Logins", none: "There are no logins." },
  people: { title: "People", none: "Nobody has access." },
};
const REPEATS_IN_THE_OVERVIEW = 3;

// Milliseconds between looks. The daemon reads every row for one, or many cards.
const pauseAfterRows = (answer) => Math.max(3000, 3 * (answer?.listed ?? 0));
const pauseAfterRepeats = () => 30_000;

const called = ({ id, name }) => name || id;
/** For a question. People choose their own names, so two may have the same. */
const inFull = ({ id, name }) => (name ? `${name} (${id})` : id);
const joined = (pieces) => pieces.flatMap((piece, place) => [place > 0 && " and ", piece]);
const place = ({ instance, place: name }) => h("span", { title: instance }, `in ${name}`);
const problem = (text) => h("p.empty.problem", text);

/**
 * Like `watch`, for what is costly to list: it pauses for `pauseAfter(answer)`, and rests while the tab is hidden.
 * `hear` gets each new answer, or the error.
 */
function paced(path, signal, hear, pauseAfter) {
  let looks = 0;
  let last = null;
  async function look() {
    const mine = ++looks;
    const answer = await api(path(), undefined, signal).catch((error) => error);
    if (signal.aborted || mine !== looks || (last && answer.isOffline)) return;
    const isNews = JSON.stringify(answer) !== JSON.stringify(last);
    last = answer instanceof Error ? null : answer;
    if (isNews) hear(answer);
  }
  addEventListener("connection", look, { signal });
  document.addEventListener("visibilitychange", () => document.hidden || look(), { signal });
  (async () => {
    while (!signal.aborted) {
      if (!(last && document.hidden)) await look();
      await pause(pauseAfter(last));
    }
  })();
  return look;
}

function address(query, show) {
  const kept = new URLSearchParams(Object.entries({ show, q: query.get("q") }).filter(([, value]) => value));
  return `#/allowed${kept.size ? `?${kept}` : ""}`;
}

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

export default function allowed({ query, signal }) {
  const show = Object.hasOwn(SECTIONS, query.get("show")) ? query.get("show") : "";
  const outcome = h("div.outcome", { role: "status" });
  const repeats = h("section.stack.live", { "aria-label": SECTIONS.repeats.title });
  const body = h("div.stack.live");
  let survey;

  /** Says what came of it, until that is dismissed: it may name what remains, which takes longer than a toast lasts. */
  async function post(path, body) {
    const answer = await api(path, body).catch((error) => error);
    const words = answer instanceof Error ? h("p.problem", answer.message) : h("p", { dir: "auto" }, answer.answer);
    const dismiss = () => put(outcome).closest("main").focus({ preventScroll: true });
    put(outcome, words, button("Dismiss", dismiss, "quiet"));
    lookForRepeats?.();
    await look?.();
  }

  function actionFor(label, subject, action, style) {
    return Object.assign(button(label, action, style), { ariaLabel: `${label}: ${subject}` });
  }

  function allowance(row) {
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

  function from(start) {
    query.set("start", start);
    setQuery({ start: start || "" });
    return look();
  }

  function paging({ name, rows, start, count }, page) {
    if (count <= rows.length) return null;
    if (!show) return h("a.all", { href: address(query, name) }, `Show all ${whole(count)} ${name}`);
    return h(
      "div.buttons.paging",
      start > 0 && button("Previous", () => from(Math.max(0, start - page))),
      start + page < count && button("Next", () => from(start + page)),
      meta(`${whole(start + 1)} to ${whole(start + rows.length)} of ${whole(count)}`),
    );
  }

  function section(each, page) {
    const { title, none } = SECTIONS[each.name];
    return h(
      "section.stack",
      { "aria-label": title },
      h(show ? "h2.unseen" : "h2", title),
      list(each.rows.map(allowance), query.get("q") ? "Nothing matches." : none),
      paging(each, page),
    );
  }

  function repeat(row) {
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

  function drawRepeats() {
    if (!survey) return;
    const wanted = (query.get("q") ?? "").toLowerCase();
    const found = survey.repeats.filter(({ patterns, requester, place: name, instance }) =>
      [...patterns, requester.id, requester.name, name, instance].some((text) => text.toLowerCase().includes(wanted)),
    );
    if (!show && !found.length) return redraw(repeats);
    const shown = show ? found : found.slice(0, REPEATS_IN_THE_OVERVIEW);
    const none = `No card that a grant could spare has been approved ${survey.fewest} times or more.`;
    const about = "Each is the grant that those cards' own “Always allow” offered. It would spare the next one.";
    const all = h("a.all", { href: address(query, "repeats") }, `Show all ${found.length} repeats`);
    redraw(
      repeats,
      h("div", h("h2", SECTIONS.repeats.title), h("p.about", about)),
      list(shown.map(repeat), wanted ? "Nothing matches." : none),
      shown.length < found.length && all,
      show && survey.count > survey.repeats.length && meta(`These are the most frequent of ${whole(survey.count)}.`),
      show && survey.is_cut && meta(`Only the latest ${whole(survey.cards)} approved cards are counted.`),
    );
  }

  function heardRepeats(answer) {
    body.hidden = false;
    survey = answer instanceof Error ? null : answer;
    if (survey) drawRepeats();
    else redraw(repeats, problem(`Repeated cards can't be listed. ${answer.message}`));
  }

  function heardRows(answer) {
    if (answer instanceof Error) return redraw(body, problem(answer.message));
    redraw(
      body,
      answer.sections.map((each) => section(each, answer.page)),
    );
  }

  const path = () => `allowed?${new URLSearchParams({ ...Object.fromEntries(query), show })}`;
  const look = show === "repeats" ? null : paced(path, signal, heardRows, pauseAfterRows);
  const hasRepeats = !show || show === "repeats";
  const lookForRepeats = hasRepeats ? paced(() => "repeats", signal, heardRepeats, pauseAfterRepeats) : null;
  body.hidden = hasRepeats; // Until the repeats are there, which would push its buttons from under the pointer.
  const tabs = h("div.tabs");

  function drawTabs() {
    const tab = (name, label) => h("a", { href: address(query, name), "aria-current": name === show && "true" }, label);
    const others = Object.entries(SECTIONS).map(([name, each]) => tab(name, each.tab ?? each.title));
    put(tabs, tab("", "All"), others);
  }

  function filtered() {
    drawTabs();
    drawRepeats();
    if (look) from(0);
  }

  drawTabs();
  return [
    heading(
      "Allowed",
      "What needs no card, who has access, and how each came to be.",
      filters(query, filtered, { q: "Person, host or pattern" }),
    ),
    tabs,
    repeats,
    body,
    outcome,
  ];
}
