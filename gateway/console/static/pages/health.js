// What is failing, each channel's health, the messages that could not be sent, and those that were ignored.

import { api } from "../api.js";
import { button, h } from "../dom.js";
import { counted, moment } from "../format.js";
import { empty, heading, list, live, meta, pill, when } from "../widgets.js";

const NAMES = { local: "Terminal", web: "Console" };
const UNHEARD = { elsewhere: "another gateway has this channel" };

const channel = ({ name, state, last_good, error, unsent }) =>
  h(
    "div.row",
    h(
      "div.main",
      h("span.title", NAMES[name] ?? name[0].toUpperCase() + name.slice(1)),
      meta(
        last_good ? `last worked ${moment(last_good)}` : (UNHEARD[state] ?? "has not connected"),
        unsent && `messages wait for ${counted(unsent, "chat")}`,
      ),
      error && h("p.problem", error),
    ),
    pill(state),
  );

const ofTheStore = ({ kind }) => kind === "damage" || kind === "store";

const fault = ({ problem, fix }) =>
  h("div.row", h("div.main", h("p.problem", problem), h("span", fix)), pill("failing"));

const ignoredMessage = ({ where, sender, reason, at }) =>
  h("div.row", h("div.main", h("span", `Ignored because ${reason}`), meta(sender, where)), when(at));

export default function health({ signal }) {
  const retry = (label, rows) =>
    button(label, () => api("failed/retry", { keys: rows.map(({ key }) => key) }).finally(look));
  const failure = (row) =>
    h(
      "div.row",
      { "data-key": row.key },
      h("div.main", h("bdi.gist", row.what), meta(row.chat, when(row.at)), h("p.problem", row.error)),
      retry("Retry", [row]),
    );
  const [body, look] = live(
    () => "health",
    signal,
    ({ faults, channels, failed, more_failed, ignored }) => [
      faults.length && [h("h2", "Faults"), list(faults.map(fault))],
      h("h2", "Channels"),
      list(channels.map(channel)),
      h("div.between", h("h2", "Failed sends"), failed.length > 1 && retry("Retry all", failed)),
      list(failed.map(failure), faults.some(ofTheStore) ? "Unknown for now." : "No message has failed."),
      more_failed && empty("Older failed sends appear here once these have been retried."),
      ignored.length && [h("h2", "Lately ignored"), list(ignored.map(ignoredMessage))],
    ],
  );
  const offline = fault({
    problem: "Sayso doesn't answer, so nothing is known of its channels.",
    fix: "Check this device's connection. If that works, run “sayso doctor” where Sayso runs.",
  });
  return [
    heading("Health", "Whether messages are getting in and out."),
    h("div.only-offline", list([offline])),
    h("div.only-online", body),
  ];
}
