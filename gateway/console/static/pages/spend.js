// What models have cost: a bar for each day, stacked by person, and the same figures in words.

import { h } from "../dom.js";
import { compact, dollars, whole } from "../format.js";
import { empty, filters, fold, heading, list, live, meta, person, redraw, stats } from "../widgets.js";

const COLOURS = 6; // People beyond these share the last, which is grey.
const UNITS = { usd: dollars, tokens: compact };
const sum = (rows, unit) => rows.reduce((total, row) => total + row[unit], 0);
const dayName = (day) =>
  new Date(day).toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" });
const figures = (rows) => `${whole(sum(rows, "tokens"))} tokens · ${dollars(sum(rows, "usd"))}`;

/** Round values from 0 to just above `most`. */
function ticks(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = [1, 2, 5, 10].map((n) => n * power).find((size) => size * 4 >= most);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

function plot(days, byDay, people, unit, colour, names) {
  const lines = ticks(Math.max(...days.map((day) => sum(byDay[day] ?? [], unit))) || 1),
    top = lines.at(-1);
  const every = Math.ceil(days.length / 5);
  const piece = (row) =>
    h("i", {
      title: `${dayName(row.day)}, ${names[row.person] || row.person}: ${UNITS[unit](row[unit])}`,
      style: { height: `${(100 * row[unit]) / top}%`, background: colour(row.person) },
    });
  const column = (day, index) =>
    h(
      "div.day",
      (byDay[day] ?? []).toSorted((a, b) => people.indexOf(a.person) - people.indexOf(b.person)).map(piece),
      (days.length - 1 - index) % every === 0 && h("span", dayName(day)),
    );
  return h(
    "div.plot",
    { role: "img", "aria-label": "Spend by day and person. The figures follow." },
    lines.map((value) =>
      h("div.rule", { style: { bottom: `${(100 * value) / top}%` } }, h("span", UNITS[unit](value))),
    ),
    days.map(column),
  );
}

function report({ days, spend, names }, chosen) {
  if (!spend.length) return empty("No model has been called in this time.");
  const unit = chosen !== "tokens" && sum(spend, "usd") ? "usd" : "tokens";
  const byDay = Object.groupBy(spend, (row) => row.day),
    byPerson = Object.groupBy(spend, (row) => row.person);
  const people = Object.keys(byPerson).sort((a, b) => sum(byPerson[b], unit) - sum(byPerson[a], unit));
  const colour = (id) => `var(--series-${Math.min(people.indexOf(id), COLOURS - 1)})`;
  const row = (id, rows) =>
    h(
      "div.row",
      h("i.swatch", { style: { background: colour(id) } }),
      h("span.main", person({ id, name: names[id] })),
      meta(figures(rows)),
    );
  const dayFold = (day) =>
    fold(
      day,
      [h("span.main", dayName(day)), meta(figures(byDay[day]))],
      byDay[day].map((each) => row(each.person, [each])),
    );
  return [
    stats({
      Today: UNITS[unit](sum(byDay[days.at(-1)] ?? [], unit)),
      "Daily average": UNITS[unit](sum(spend, unit) / days.length),
      Cost: dollars(sum(spend, "usd")),
      Tokens: compact(sum(spend, "tokens")),
    }),
    h(
      "div.list",
      plot(days, byDay, people, unit, colour, names),
      people.map((id) => row(id, byPerson[id])),
    ),
    h("h2", "By day"),
    list(
      days
        .filter((day) => byDay[day])
        .reverse()
        .map(dayFold),
    ),
  ];
}

export default function spend({ query, signal }) {
  let last;
  const draw = (data) => report((last = data), query.get("unit"));
  if (!query.has("days")) query.set("days", 30);
  const [body, look] = live(() => `spend?${query}`, signal, draw);
  const choices = filters(query, (name) => (name === "days" ? look() : last && redraw(body, draw(last))), {
    days: { label: "Period", options: { 7: "7 days", 30: "30 days", 90: "90 days" } },
    unit: { label: "Unit", options: { "": "Cost, if priced", tokens: "Tokens" } },
  });
  return [heading("Spend", "Model use by UTC day and by person.", choices), body];
}
