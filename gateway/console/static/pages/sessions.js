// The list of sessions, and one session's turns with their steps.

import { button, h, put } from "../dom.js";
import { compact, counted, dollars, duration, usage } from "../format.js";
import { code } from "../parts.js";
import { empty, fold, heading, list, live, meta, pill, stats, when } from "../widgets.js";

function listing(signal) {
  let sessions = [];
  let more = false;
  const rows = h("div");
  const search = h("input", {
    type: "search",
    dir: "auto",
    placeholder: "Filter",
    "aria-label": "Filter",
    oninput: draw,
  });
  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const found = sessions.filter((s) =>
      `${s.title} ${s.agent}/${s.instance_id} ${s.id}`.toLowerCase().includes(wanted),
    );
    return put(
      rows,
      list(
        found.map(({ id, title, agent, instance_id, root, updated }) =>
          h(
            "a.row",
            { href: `#/sessions/${encodeURIComponent(id)}` },
            h("div.main", h("bdi.title", title || "Untitled"), meta(`${agent}/${instance_id}`, root && "task")),
            when(updated),
          ),
        ),
        wanted ? "No session matches." : "There are no sessions yet.",
      ),
      more && empty("Older sessions are not shown or filtered here. The command “sayso sessions list --all” has more."),
    );
  }
  const [body] = live(
    () => "sessions",
    signal,
    (data) => {
      ({ sessions, more } = data);
      return draw();
    },
  );
  return [heading("Sessions", "Every conversation, task and job, the latest first.", search), body];
}

function step({ kind, name, text, arguments: given, status, took, waited, usage: used }, key, longest) {
  const timed = kind === "model" || kind === "tool";
  const label = { said: "Message", notice: "Notice", model: "Model", tool: "Tool" }[kind];
  const gist = kind === "tool" ? [h("code", name), " ", given.slice(0, 200)] : text.slice(0, 200) || "Calls tools";
  return fold(
    key,
    [
      h(`span.kind.${kind}`, label),
      h("div.main", h("bdi.gist", gist), meta(used && usage(used), waited > 0 && `waited ${duration(waited)}`)),
      status && pill(status),
      timed && h("span.timing", h(`span.meter.${kind}`, { style: { "--share": took / longest } }), duration(took)),
    ],
    meta(name, used && `${compact(used.input)} in (${compact(used.cached)} cached), ${compact(used.output)} out`),
    given && code(given),
    text && (kind === "tool" ? code(text) : h("p.prose", { dir: "auto" }, text)),
  );
}

function turn({ number, person, through, at, ending, steps, usage: used }) {
  const times = steps.map((each) => each.took);
  return h(
    "section.list",
    h(
      "header.row",
      h(
        "div.main",
        h("h2", `Turn ${number}`),
        meta(person, through, when(at), duration(times.reduce((a, b) => a + b, 0)), usage(used)),
      ),
      pill(ending),
    ),
    steps.map((each, index) => step(each, `${number}.${index}`, Math.max(0.001, ...times))),
  );
}

function detail(id, signal) {
  let until = "";
  const go = (label, to) =>
    button(label, () => {
      until = to;
      return look();
    });
  const [body, look] = live(
    () => `sessions/${id}?until=${until}`,
    signal,
    ({ session, count, usage: used, took, turns }) => [
      heading(
        session.title || "Untitled",
        meta(h("a", { href: "#/sessions" }, "All sessions"), `${session.agent}/${session.instance_id}`, session.id),
      ),
      stats({
        Turns: `${count}`,
        "Time working": duration(took),
        Tokens: compact(used.input + used.output),
        Cost: used.cost === null ? "No price" : dollars(used.cost),
      }),
      turns[0]?.number > 1 && go(`Earlier: ${counted(turns[0].number - 1, "turn")}`, turns[0].number - 1),
      turns.length ? turns.map(turn) : empty("Nothing has happened here yet."),
      until && go("Latest turns", ""),
    ],
  );
  return body;
}

export default ({ argument, signal }) => (argument ? detail(argument, signal) : listing(signal));
