// What has been allowed: grants, hosts, logins and people, and the grants that would spare cards which keep coming.

import { api, watch } from "../api.js";
import { button, h, put } from "../dom.js";
import { whole } from "../format.js";
import { setQuery, withQuery } from "../place.js";
import { failure, filters, heading, list, meta, pager, redraw } from "../widgets.js";
import { allowanceRow, repeatRow } from "./allowed/rows.js";

const SECTIONS = {
  repeats: { title: "Approved again and again", tab: "Repeats" },
  grants: { title: "Grants", none: "There are no grants. A card's Allow buttons give them." },
  hosts: { title: "Hosts", none: "No host is open without a card." },
  logins: { title: "Logins", none: "There are no logins." },
  people: { title: "People", none: "Nobody has access." },
};
const REPEATS_IN_THE_OVERVIEW = 3;
/** Milliseconds. The daemon reads many cards for one look. */
const REST_AFTER_REPEATS = 30_000;

const address = (query, show) => withQuery("#/allowed", { show, q: query.get("q") });

export default function allowed({ query, signal }) {
  const show = Object.hasOwn(SECTIONS, query.get("show")) ? query.get("show") : "";
  const outcome = h("div.outcome", { role: "status" });
  const repeats = h("section.stack.live", { "aria-label": SECTIONS.repeats.title });
  const body = h("div.stack.live");
  let survey;
  /** How many rows the daemon reads for one look. */
  let listed = 0;

  /** Says what came of it, until that is dismissed: it may name what remains, which takes longer than a toast lasts. */
  async function post(path, body) {
    const answer = await api(path, body).catch((error) => error);
    const words = answer instanceof Error ? h("p.problem", answer.message) : h("p", { dir: "auto" }, answer.answer);
    const dismiss = () => put(outcome).closest("main").focus({ preventScroll: true });
    put(outcome, words, button("Dismiss", dismiss, "quiet"));
    lookForRepeats?.();
    await look?.();
  }

  function from(start) {
    setQuery({ start: start || "" }, query);
    return look();
  }

  function section({ name, rows, start, count }, page) {
    const { title, none } = SECTIONS[name];
    const drawn = rows.map((row) => allowanceRow(row, post));
    const all = h("a.all", { href: address(query, name) }, `Show all ${whole(count)} ${name}`);
    return h(
      "section.stack",
      { "aria-label": title },
      h(show ? "h2.unseen" : "h2", title),
      list(drawn, query.get("q") ? "Nothing matches." : none),
      show ? pager({ start, page, count }, from) : count > page && all,
    );
  }

  function drawRepeats() {
    if (!survey) return;
    const wanted = (query.get("q") ?? "").toLowerCase();
    const found = survey.repeats.filter(({ patterns, requester, place: name, instance }) =>
      [...patterns, requester.id, requester.name, name, instance].some((text) => text.toLowerCase().includes(wanted)),
    );
    if (!show && !found.length) return redraw(repeats);
    const shown = (show ? found : found.slice(0, REPEATS_IN_THE_OVERVIEW)).map((row) => repeatRow(row, post));
    const none = `No card that a grant could spare has been approved ${survey.fewest} times or more.`;
    const about = "Each is the grant that those cards' own “Always allow” offered. It would spare the next one.";
    const all = h("a.all", { href: address(query, "repeats") }, `Show all ${found.length} repeats`);
    redraw(
      repeats,
      h("div", h("h2", SECTIONS.repeats.title), h("p.about", about)),
      list(shown, wanted ? "Nothing matches." : none),
      shown.length < found.length && all,
      show && survey.count > survey.repeats.length && meta(`These are the most frequent of ${whole(survey.count)}.`),
      show && survey.is_cut && meta(`Only the latest ${whole(survey.cards)} approved cards are counted.`),
    );
  }

  function heardRepeats(answer) {
    body.hidden = false;
    survey = answer;
    drawRepeats();
  }

  function repeatsFailed(error) {
    heardRepeats(null);
    redraw(repeats, failure(`Repeated cards can't be listed. ${error.message}`));
  }

  function heardRows(answer) {
    listed = answer.listed;
    const sections = answer.sections.map((each) => section(each, answer.page));
    redraw(body, sections);
  }

  const path = () => withQuery("allowed", { ...Object.fromEntries(query), show });
  const failed = (error) => redraw(body, failure(error.message));
  const rest = () => Math.max(3000, 3 * listed);
  const look = show === "repeats" ? null : watch(path, signal, heardRows, failed, { rest });
  const hasRepeats = !show || show === "repeats";
  const lookForRepeats = hasRepeats
    ? watch(() => "repeats", signal, heardRepeats, repeatsFailed, { rest: () => REST_AFTER_REPEATS })
    : null;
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
