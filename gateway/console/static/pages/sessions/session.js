// One session: what it has cost, its tasks, and a run of its turns.

import { watch } from "../../api.js";
import { button, h, put } from "../../dom.js";
import { compact, counted, dollars, duration, usage, whole } from "../../format.js";
import { setQuery } from "../../place.js";
import { empty, failure, fold, heading, meta, person, redraw, stats } from "../../widgets.js";
import { matchFinder } from "./matches.js";
import { KINDS, address, lastList, titleOf } from "./shared.js";
import { childRow, entryReader, turnSection } from "./turns.js";

function top({ session, parent, count, took, usage: used, has_unpriced: hasUnpriced }) {
  const { id, kind, agent, place, instance, instance_name: instanceName } = session;
  const toInstance = { href: address("", { instance }), title: `All sessions of ${instance}` };
  const cost = used.cost === null ? "No price" : `${hasUnpriced ? "At least " : ""}${dollars(used.cost)}`;
  return [
    heading(titleOf(session), [
      meta(
        h("a", { href: lastList.get() }, "All sessions"),
        kind !== "conversation" && KINDS[kind][0],
        session.person && person(session.person),
        place,
        h("a", toInstance, agent, " / ", h("bdi", instanceName)),
        id,
      ),
      parent &&
        h(
          "p",
          "Part of ",
          h("a", { href: address(parent.id, { call: parent.call_id }), dir: "auto" }, titleOf(parent)),
        ),
    ]),
    stats({
      Turns: whole(count),
      "Time working": duration(took),
      Tokens: compact(used.input + used.output),
      Cost: cost,
    }),
  ];
}

function family({ session, children, child_count: count, usage_of_children: used }) {
  const all = h("a.row", { href: address("", { root: session.id }) }, `These are the latest. See all ${whole(count)}`);
  const summary = h(
    "div.main",
    h("span.title", `Tasks and reviews: ${whole(count)}`),
    meta(`Of the above, ${usage(used)}`),
  );
  return (
    count > 0 && h("div.list.family", fold("family", summary, children.map(childRow), count > children.length && all))
  );
}

/** A badly encoded id is taken as it is, and so names no session. */
function decoded(argument) {
  try {
    return decodeURIComponent(argument);
  } catch {
    return argument;
  }
}

export function sessionPage({ me, argument, query, signal }) {
  const sessionId = decoded(argument);
  const head = h("div.stack.live"),
    body = h("div.stack.live");
  const entries = entryReader(sessionId, query, signal);
  /** What to do once the turns that were asked for are drawn. */
  let arrive = (target) => showStep(target, true);

  function showStep(key, takesFocus) {
    const row = body.querySelector(`details[data-key="${key}"]`);
    if (!row) return;
    const scroll = () => (row.querySelector(".inside mark") ?? row.firstChild).scrollIntoView({ block: "center" });
    row.open = true;
    row.addEventListener("filled", scroll, { once: true });
    scroll();
    if (takesFocus) row.firstChild.focus({ preventScroll: true });
  }

  function go(values, whenDrawn) {
    setQuery({ at: "", call: "", from: "", until: "", ...values }, query);
    arrive = whenDrawn;
    return look();
  }

  function turnPage(label, values, edge) {
    const showEdge = () => {
      const section = [...body.querySelectorAll(".turn")].at(edge);
      section?.scrollIntoView({ block: "center" });
      section?.querySelector("summary")?.focus({ preventScroll: true });
    };
    return button(label, () => go(values, showEdge));
  }

  function draw(data) {
    const { count, turns, target, problem } = data;
    const [before, after] = [(turns[0]?.number ?? 1) - 1, count - (turns.at(-1)?.number ?? 0)];
    redraw(head, top(data), problem && h("p.problem", problem), family(data));
    redraw(
      body,
      before > 0 &&
        h(
          "div.buttons",
          { "data-key": "earlier" },
          turnPage(`Earlier: ${counted(before, "turn")}`, { until: before }, -1),
          turnPage("First turns", { from: 1 }, 0),
        ),
      turns.map((turn) => turnSection(turn, { sessionId, entries, target })),
      !turns.length && empty("Nothing has happened here yet."),
      after > 0 &&
        h(
          "div.buttons",
          { "data-key": "later" },
          turnPage(`Later: ${counted(after, "turn")}`, { from: count - after + 1 }, 0),
          turnPage("Latest turns", {}, -1),
        ),
    );
    finder.hidden = !turns.length;
    arrive?.(target);
    arrive = null;
  }

  function failed(error) {
    put(head, heading("Session", meta(h("a", { href: lastList.get() }, "All sessions"))));
    put(body, failure(error.message));
    finder.hidden = true;
  }

  const look = watch(() => `sessions/${encodeURIComponent(sessionId)}?${query}`, signal, draw, failed);
  const goToMatch = (seq) => (seq === null ? look() : go({ at: seq }, (target) => showStep(target, false)));
  const finder = me.can_search ? matchFinder(sessionId, query, signal, goToMatch) : h("div");
  finder.hidden = true;
  return [head, finder, body];
}
