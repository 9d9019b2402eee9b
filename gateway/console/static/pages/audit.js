// The audit log: every tool call, with who asked, who decided, and what came of it.

import { button, h } from "../dom.js";
import { download } from "../files.js";
import { bytes, counted, duration, moment } from "../format.js";
import { code } from "../parts.js";
import { setQuery, withQuery } from "../place.js";
import { failure, filters, fold, heading, list, meta, person, pill, redraw, sessionLink, when } from "../widgets.js";
import { ROWS, searchAudit } from "./audit/search.js";

const VERDICTS = { "": "Any verdict", allow: "Allowed", ask: "Asked", block: "Blocked" };
const RESULTS = ["ok", "error", "waiting", "denied", "blocked", "expired", "cancelled", "unknown"];
const RESULT_OPTIONS = { "": "Any result", ...Object.fromEntries(RESULTS.map((word) => [word, word])) };
const FIELDS = {
  q: "Words in the call or its result",
  person: "Requester",
  approver: "Decided by",
  tool: "Tool name",
  host: "Host",
  rule: "Rule's name",
  verdict: { label: "Verdict", options: VERDICTS },
  result: { label: "Result", options: RESULT_OPTIONS },
  from: { label: "From", type: "date" },
  to: { label: "To", type: "date" },
};

function withHost({ host, port, connections, sent, received, refused, failed }) {
  return meta(
    port ? `${host.includes(":") ? `[${host}]` : host}:${port}` : "Other hosts",
    connections && `${counted(connections, "connection")}, ${bytes(sent)} sent, ${bytes(received)} received`,
    refused && `refused ${counted(refused, "time")}`,
    failed && `failed ${counted(failed, "time")}`,
  );
}

/** A rule or a grant that took part, as it was then. */
function ground({ kind, action, name, text, given_by: giver }, isLater) {
  const called = name ? `${kind === "rule" ? "Rule" : "Grant"} ${name}` : "A rule with no name";
  const does = giver ? ["given by ", person(giver)] : action;
  return [meta(called, does, isLater && "found after the approval"), code(text)];
}

const saveIncident = ({ id, incident }) =>
  download(withQuery("audit/incident", { id }), `incident-${(incident || id).slice(0, 6)}.html`);

function entry(record, { names, places }) {
  const named = (id, name) => person({ id, name: names[id] || name });
  const { id, at, tool, arguments: given, verdict, rule, reason, result, votes, started, finished, output } = record;
  const { grounds, headline, explanation, paths } = record;
  const gist = given === "{}" && paths.length ? paths.join(", ") : given; // Applying a draft takes no arguments.
  const ruleNames = grounds.filter(({ kind }) => kind === "rule").map(({ name }) => name);
  const decided = votes.map((vote) => [
    vote.choice === "deny" ? "denied by " : "approved by ",
    named(vote.person, vote.name),
  ]);
  return fold(
    id,
    [
      h(
        "div.main",
        h("bdi.gist", h("code", tool), " ", gist.slice(0, 200)),
        meta(when(at), named(record.requester, record.requester_name), record.through, ...ruleNames, ...decided),
      ),
      pill(result),
    ],
    meta(
      `Verdict: ${verdict}`,
      reason,
      !grounds.length && rule,
      started && finished && duration(finished - started),
      sessionLink(record.session, places[record.instance]),
    ),
    meta(`Asked by ${record.requester}`, ...votes.map((vote) => `Decided by ${vote.person}`)),
    headline && meta(`Set off by: ${headline}`),
    explanation && meta(`The agent said: ${explanation}`),
    record.traffic.map(withHost),
    code(gist),
    output && code(output),
    grounds.map((each, place) => ground(each, place >= grounds.length - record.later_grounds.length)),
    h(
      "div.buttons",
      button("Save the incident's page", () => saveIncident(record)),
    ),
  );
}

/** The start of a day in the browser's zone, in which the page shows its times too. `later` counts days on. */
function startOf(day, later = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return Math.max(0, date.getTime() / 1000) || 0;
}

/** The filters in the address, as the daemon takes them. */
function wanted(query) {
  const { from, to, before, ...others } = Object.fromEntries(query);
  const ends = [before && Number(before), to && startOf(to, 1)].filter(Boolean);
  return { ...others, since: from ? startOf(from) : "", before: ends.length ? Math.min(...ends) : "" };
}

function extent({ looked, rest, isLooking }, query) {
  const records = counted(looked, "record");
  const span = ["from", "to", "before"].some((name) => query.get(name)) ? " of that time" : "";
  if (rest === null) return `Looked through ${looked === 1 ? "the" : "all"} ${records}${span}.`;
  return `Looked through ${records}, back to ${moment(rest)}${isLooking ? ", and still looking…" : "."}`;
}

export default function audit({ query, signal }) {
  const body = h("div.stack.live");
  let searching;

  function draw(found) {
    const isFiltered = Object.keys(FIELDS).some((name) => query.has(name));
    const none = isFiltered ? "No tool call matches." : "No tool has been called.";
    const older = found.records.length >= ROWS && found.hasOlder && found.records.at(-1).at;
    redraw(
      body,
      list(
        found.records.map((record) => entry(record, found)),
        found.isLooking ? "Nothing matches so far." : none,
      ),
      h(
        "div.buttons.pager",
        query.get("before") && button("Newest", () => from("")),
        older && button("Older", () => from(older)),
        isFiltered && found.looked > 0 && h("p.meta", extent(found, query)),
      ),
    );
  }

  function search() {
    searching?.abort();
    searching = new AbortController();
    const failed = (error) => redraw(body, failure(error.message));
    searchAudit(wanted(query), AbortSignal.any([signal, searching.signal]), draw, failed);
  }

  function from(before) {
    setQuery({ before }, query);
    body.closest("main").scrollTop = 0;
    search();
  }

  search();
  return [
    heading("Audit log", "Every tool call: who asked, who decided, and what came of it."),
    filters(query, () => from(""), FIELDS),
    body,
  ];
}
