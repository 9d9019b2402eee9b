// Draws a session's turns and their steps.

import { api } from "../../api.js";
import { h, put } from "../../dom.js";
import { compact, duration, usage } from "../../format.js";
import { code } from "../../parts.js";
import { fold, meta, person, pill, when } from "../../widgets.js";
import { address, marked, titleOf } from "./shared.js";

const LABELS = { said: "Message", notice: "Notice", model: "Model", tool: "Tool" };

/** A row that leads to a task, a handler or a review. */
export const childRow = (child) =>
  h(
    "a.row.child",
    { href: address(child.id) },
    h("div.main", h("bdi.title", titleOf(child)), meta(usage(child.usage))),
    child.ending && pill(child.ending),
  );

/** Reads the entries of which a step has only the start, each once. */
export function entryReader(sessionId, query, signal) {
  const read = new Map();
  const path = (seq) =>
    `sessions/${encodeURIComponent(sessionId)}/entries/${seq}?${new URLSearchParams({ q: query.get("q") ?? "" })}`;
  return {
    known: (seq) => read.get(path(seq)),
    async load(seq) {
      const wanted = path(seq);
      if (!read.has(wanted)) read.set(wanted, await api(wanted, undefined, signal));
    },
  };
}

/** The numbers of the entries that have the rest of a step. */
const cutFrom = ({ key, text_seq: textSeq, arguments_are_cut: areCut }) =>
  [textSeq, areCut ? parseInt(key) : null].filter((seq) => seq !== null);

function inside(step, entries) {
  const { key, kind, name, text, text_seq: textSeq, usage: used } = step;
  const [seq, place] = key.split(".").map(Number);
  const given = step.arguments_are_cut
    ? (entries.known(seq)?.arguments[place] ?? `${step.arguments}…`)
    : step.arguments;
  const pieces = textSeq === null ? text : (entries.known(textSeq)?.text ?? [...text, ["…", false]]);
  return [
    meta(
      step.person ? person(step.person) : name,
      used && `${compact(used.input)} in (${compact(used.cached)} cached), ${compact(used.output)} out`,
    ),
    given && code(given),
    pieces.length > 0 &&
      (kind === "tool" ? code(pieces.map(([part]) => part).join("")) : h("p.prose", { dir: "auto" }, marked(pieces))),
  ];
}

function stepRow(step, longest, { sessionId, entries, target }) {
  const { key, kind, name, text, arguments: given, status, took, waited, usage: used, continues, outcome } = step;
  const timed = kind === "model" || kind === "tool";
  const words = text.length ? marked(text) : kind === "model" ? "Calls tools" : "No words";
  const gist = kind === "tool" ? [h("code", name), " ", given] : words;
  const row = fold(
    key,
    [
      h(`span.kind.${kind}`, LABELS[kind]),
      h("div.main", h("bdi.gist", gist), meta(used && usage(used), waited > 0 && `waited ${duration(waited)}`)),
      status && pill(status),
      timed && h("span.timing", h(`span.meter.${kind}`, { style: { "--share": took / longest } }), duration(took)),
    ],
    inside(step, entries),
  );
  async function readTheRest() {
    if (!row.open || cutFrom(step).every(entries.known)) return;
    const problem = await Promise.all(cutFrom(step).map(entries.load)).then(
      () => null,
      (error) => h("p.problem", `The rest can't be shown. ${error.message}`),
    );
    put(row.querySelector(".inside"), inside(step, entries), problem);
    row.dispatchEvent(new Event("filled"));
  }
  row.addEventListener("toggle", readTheRest);
  if (key === target) row.ariaCurrent = "location";
  const link = (label, to) => h("a", { href: address(sessionId, { at: to.key }) }, `${label} turn ${to.turn}`);
  return [
    row,
    (continues || outcome) &&
      h("div.onward", meta(continues && link("Asked in", continues), outcome && link("Its wait ended in", outcome))),
    step.tasks.map(childRow),
  ];
}

/** `page` has the `sessionId`, the `entries` to read from, and the key of the `target` step. */
export function turnSection({ number, person: whose, through, at, ending, steps, usage: used }, page) {
  const times = steps.map((each) => each.took);
  const longest = times.reduce((most, time) => Math.max(most, time), 0.001);
  return h(
    "section.list.turn",
    h(
      "header.row",
      h(
        "div.main",
        h("h2", `Turn ${number}`),
        meta(
          whose ? person(whose) : "Sayso",
          through,
          when(at),
          duration(times.reduce((a, b) => a + b, 0)),
          usage(used),
        ),
      ),
      pill(ending),
    ),
    steps.map((each) => stepRow(each, longest, page)),
  );
}
