// Scheduled jobs and workflow runs.

import { api } from "../api.js";
import { button, h } from "../dom.js";
import { moment } from "../format.js";
import { code } from "../parts.js";
import { empty, fold, heading, list, live, meta, pill, sessionLink, when } from "../widgets.js";

export default function schedules({ signal }) {
  const post = (path, answer) =>
    api(path, {})
      .then(look)
      .then(() => ({ answer }));

  function job({ id, title, text, kind, when: written, zone, next, state, chat, instance, by, runs }) {
    const change = (label, verb, answer) => button(label, () => post(`schedules/${id}/${verb}`, answer));
    const remove = () => confirm(`Remove “${title}”?`) && post(`schedules/${id}/remove`, "Removed.");
    return fold(
      id,
      [
        h("div.main", h("bdi.title", title), meta(kind, `${written} (${zone})`, next && `next ${moment(next)}`)),
        pill(next ? "active" : state),
      ],
      meta(chat ?? instance, `by ${by}`, sessionLink(`job-${id}`, "Session")),
      text !== title && h("p.prose", { dir: "auto" }, text),
      runs.map(({ due, status, delivery, output }) =>
        h("div", meta(pill(status), when(due), delivery), output && h("p.prose", { dir: "auto" }, output)),
      ),
      h(
        "div.buttons",
        change("Run now", "run", "Started."),
        state === "paused" ? change("Resume", "resume", "Resumed.") : next && change("Pause", "pause", "Paused."),
        button("Remove", remove, "danger"),
      ),
    );
  }

  function run({ id, workflow, instance, by, started, status, state, input, results, output, session }) {
    return fold(
      id,
      [
        h("div.main", h("bdi.title", workflow), meta(when(started), state !== status && state, `by ${by}`)),
        pill(status),
      ],
      meta(id, sessionLink(session, instance)),
      code(JSON.stringify({ input, results }, null, 2)),
      output && h("p.prose", { dir: "auto" }, output),
      status === "running" &&
        h(
          "div.buttons",
          button("Stop", () => post(`runs/${id}/stop`, "Stopping."), "danger"),
        ),
    );
  }

  const [body, look] = live(
    () => "schedules",
    signal,
    ({ jobs, runs, more_runs }) => [
      h("h2", "Jobs"),
      list(jobs.map(job), "Nothing is scheduled. Ask for a reminder or a regular job in any chat."),
      h("h2", "Workflow runs"),
      list(runs.map(run), "No workflow has run yet."),
      more_runs && empty("Older runs are not shown. Their steps are under Sessions."),
    ],
  );
  return [heading("Schedules", "Work that runs by itself."), body];
}
