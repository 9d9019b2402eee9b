// Searches and lists the sessions of every instance.

import { h, put } from "../../dom.js";
import { counted } from "../../format.js";
import { onPageKey, setQuery } from "../../place.js";
import { failure, filters, heading, list, meta, person, redraw, when } from "../../widgets.js";
import { KINDS, address, lastList, marked, titleOf, watchUntil } from "./shared.js";

const FILTERS = ["q", "person", "agent", "kind", "from", "to", "instance", "root"];

/** `search` has the `words`, and says whether a row `lands` on its match. The plain list leads to the latest turns. */
function row(session, search) {
  const {
    id,
    title,
    marked_title: markedTitle,
    kind,
    agent,
    place,
    instance_name: instance,
    at,
    seq,
    message,
  } = session;
  const isOnlyTheTitle = message?.snippet.map(([text]) => text).join("") === title && !message.is_reply;
  return h(
    "a.row.found",
    { href: address(id, { at: search.lands ? seq : null, q: search.words }), "data-key": id },
    h(
      "div.main",
      h("bdi.title", title ? marked(markedTitle) : h("span.untitled", titleOf(session))),
      message &&
        !isOnlyTheTitle &&
        h("p.snippet", message.is_reply && h("span.speaker", "Agent: "), h("bdi", marked(message.snippet))),
      meta(
        session.person && person(session.person),
        place || instance,
        agent,
        kind !== "conversation" && KINDS[kind][0],
      ),
    ),
    when(at),
  );
}

function fields({ agents, can_search: canSearch }, query) {
  const named = [...new Set([...agents, query.get("agent")])].filter(Boolean);
  const kinds = Object.entries(KINDS).map(([kind, [, several]]) => [kind, several]);
  return {
    ...(canSearch && { q: "Search messages", person: "Person" }),
    agent: { label: "Agent", options: { "": "Any agent", ...Object.fromEntries(named.map((name) => [name, name])) } },
    kind: { label: "Kind", options: { "": "Any kind", ...Object.fromEntries(kinds) } },
    from: { label: "From", type: "date" },
    to: { label: "To", type: "date" },
  };
}

/** Says so if the list is of one instance or of one session's tasks, for which there is no field. */
function narrowed(query) {
  const [instance, root] = [query.get("instance"), query.get("root")];
  if (!instance && !root) return null;
  const which = root
    ? ["the tasks and reviews of ", h("a", { href: address(root) }, "one session")]
    : h("bdi", instance);
  return h("p.note", "This is only ", which, ". ", h("a", { href: "#/sessions" }, "Show all sessions"));
}

function moveFocus(within, step) {
  const rows = [...within.querySelectorAll("a.found")];
  const place = rows.indexOf(document.activeElement);
  rows[place < 0 ? 0 : place + step]?.focus();
}

export function sessionList({ me, query, signal }) {
  const tools = h("div.stack.finding"),
    results = h("div.stack.live"),
    announced = h("p.unseen", { role: "status" });
  let callOff;

  function draw({ sessions, following, unindexed }) {
    const isFiltered = FILTERS.some((name) => query.get(name));
    const sought = { words: query.get("q"), lands: ["q", "person", "from", "to"].some((name) => query.get(name)) };
    const pageAt = (after) => address("", { ...Object.fromEntries(query), after });
    const none = isFiltered ? "No session matches." : "There are no sessions yet.";
    const hint = query.get("q") ? " All the words must be in one message." : "";
    redraw(
      results,
      narrowed(query),
      unindexed > 0 &&
        h("p.note", `${counted(unindexed, "older session")} can't be searched yet. Sayso is indexing them now.`),
      list(
        sessions.map((session) => row(session, sought)),
        query.get("after") ? "There are no older ones." : none + hint,
      ),
      (following || query.get("after")) &&
        h(
          "div.pages",
          query.get("after") && h("a", { href: pageAt("") }, "Newest"),
          following && h("a.older", { href: pageAt(following) }, "Older"),
        ),
    );
    results.ariaBusy = null;
    if (isFiltered) put(announced, `${following ? "More than " : ""}${counted(sessions.length, "session")}`);
    // A search may be costly, so only the plain list of the latest is kept current.
    return !unindexed && (isFiltered || query.has("after"));
  }

  function failed(error) {
    put(results, failure(error.message), query.get("after") && h("a", { href: "#/sessions" }, "Newest"));
    results.ariaBusy = null;
  }

  function search() {
    callOff?.();
    lastList.set(location.hash);
    results.ariaBusy = "true";
    callOff = watchUntil(`sessions?${query}`, signal, draw, failed);
  }

  function filtersChanged() {
    setQuery({ after: "" }, query);
    search();
  }

  put(
    tools,
    filters(query, filtersChanged, fields(me, query)),
    !me.can_search &&
      h("p.note", "This store can't search by words or by person. Its dates are those of each session's last use."),
  );
  search();
  onPageKey(signal, {
    "/": () => tools.querySelector("input")?.focus(),
    j: () => moveFocus(results, 1),
    k: () => moveFocus(results, -1),
  });
  tools.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" || event.target.type !== "search") return;
    event.preventDefault();
    moveFocus(results, 1);
  });
  return [heading("Sessions", "Every conversation, task and job, the latest first."), tools, announced, results];
}
