// Scheduled jobs and workflow runs.

import { api } from "../api.js";
import { button, h } from "../dom.js";
import { moment } from "../format.js";
import { code } from "../parts.js";
import { empty, filters, fold, heading, list, meta, paged, person, pill, sessionLink, when } from "../widgets.js";

export default function schedules({ query, signal }) {
  const post = (path) => api(path, {}).finally(look);

  function job({ id, title, text, kind, when: written, zone, next, state, chat, place, by, name, runs }) {
    const change = (label, verb) => button(label, () => post(`schedules/${id}/${verb}`));
    const remove = () => confirm(`Remove “${title}”?`) && post(`schedules/${id}/remove`);
    return fold(
      id,
      [
        h("div.main", h("bdi.title", title), meta(kind, `${written} (${zone})`, next && `next ${moment(next)}`)),
        pill(next ? "active" : state),
      ],
      meta(
        ["by ", person({ id: by, name })],
        place,
        chat && chat !== place && `posts to ${chat}`,
        sessionLink(`job-${id}`, "Session"),
      ),
      text !== title && h("p.prose", { dir: "auto" }, text),
      h(
        "div.buttons",
        change("Run now", "run"),
        state === "paused" ? change("Resume", "resume") : next && change("Pause", "pause"),
        button("Remove", remove, "danger"),
      ),
      // The runs come last, so that a new one moves no button under the pointer.
      runs.map(({ due, status, delivery, output }) =>
        h("div", meta(pill(status), when(due), delivery), output && h("p.prose", { dir: "auto" }, output)),
      ),
    );
  }

  function run({ id, workflow, instance, by, name, started, status, state, input, results, output, session }) {
    return fold(
      id,
      [
        h(
          "div.main",
          h("bdi.title", workflow),
          meta(when(started), state !== status && state, ["by ", person({ id: by, name })]),
        ),
        pill(status),
      ],
      meta(id, sessionLink(session, instance)),
      code(JSON.stringify({ input, results }, null, 2)),
      output && h("p.prose", { dir: "auto" }, output),
      status === "running" &&
        h(
          "div.buttons",
          button("Stop", () => post(`runs/${id}/stop`), "danger"),
        ),
    );
  }

  const draw = ({ jobs, runs, more_runs }, pager) => [
    h("h2", "Jobs"),
    list(
      jobs.map(job),
      query.get("q") ? "No job matches." : "Nothing is scheduled. Ask for a reminder or a regular job in any chat.",
    ),
    pager,
    h("h2", "Workflow runs"),
    list(runs.map(run), "No workflow has run yet."),
    more_runs && empty("Older runs are not shown. Their steps are under Sessions."),
  ];
  const [body, look, restart] = paged("schedules", query, signal, draw);
  const search = filters(query, restart, { q: "Job or person" });
  return [heading("Schedules", "Work that runs by itself.", search), body];
}
