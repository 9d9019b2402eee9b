// How a draft came about: its commits, and the commands that ran in it.

import { api } from "../../api.js";
import { h, put } from "../../dom.js";
import { counted, duration } from "../../format.js";
import { empty, failure, fold, list, meta, sessionLink, when } from "../../widgets.js";
import { exactly } from "./text.js";

const TONES = { "exit 0": "good", background: "warn" };

function commit({ id, author, message }) {
  const [subject, ...rest] = message.split("\n");
  const body = rest.join("\n").trim();
  return h(
    "div.commit",
    h("p.title", { dir: "auto" }, exactly(subject || "(no message)")),
    body && h("p.prose", exactly(body)),
    meta(h("code", { title: id }, id.slice(0, 7)), author && exactly(author)),
  );
}

export function commitsView({ histories }) {
  const history = ({ heading, commits, unlisted, notes }) => [
    commits.length > 0 && [h("h2", heading), list(commits.map(commit))],
    unlisted > 0 && h("p.about", `And ${counted(unlisted, "older commit")}, whose changes are among the files.`),
    notes.map((note) => h("pre", { dir: "ltr" }, note)),
  ];
  return h("div.stack", histories.length ? histories.map(history) : empty("The draft has no commits."));
}

function command({ session, at, took, ending, command: text, output, left_out: leftOut }, place) {
  return fold(
    `command ${place}`,
    [
      h(`span.pill.${TONES[ending] ?? "bad"}`, ending),
      h("span.main", h("code.gist", { dir: "ltr" }, exactly(text.slice(0, 300)))),
      when(at),
    ],
    h("pre", { dir: "ltr", tabindex: 0, "aria-label": "Command" }, exactly(text)),
    h("pre", { dir: "ltr", tabindex: 0, "aria-label": "Output" }, exactly(output.replaceAll("\r\n", "\n"))),
    meta(
      duration(took),
      leftOut > 0 && `${counted(leftOut, "character")} left out of the middle`,
      sessionLink(session, "Session"),
    ),
  );
}

export function commandsView(id) {
  const element = h("div.stack");
  async function load() {
    try {
      const { commands, has_older: hasOlder } = await api(`reviews/${id}/commands`);
      put(
        element,
        hasOlder && h("p.about", `These are the last ${commands.length}. The session has the earlier ones.`),
        list(commands.map(command), "No command ran in this draft."),
      );
    } catch (error) {
      put(element, failure(error.message, load));
    }
  }
  load();
  return element;
}
