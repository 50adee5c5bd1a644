// The small pieces that pages and sections are made of.

import { el, svg } from "./dom.js";
import { percent } from "./format.js";

export const note = (...text) => el("p", { class: "note" }, text);
export const empty = (...text) => el("p", { class: "empty" }, text);
export const strong = (text) => el("strong", {}, text);
export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);

export const card = (title, ...content) =>
  el("section", { class: "card", "aria-label": title }, el("h2", {}, title), content);

/** Text that a caller chose, of any length and in either direction. */
export const name = (text) => el("bdi", { class: "name" }, text);

/** Of a page: `kind` is bandits, decisions, subjects or search. */
export const address = (kind, id) => `#/${kind}/${encodeURIComponent(id)}`;
export const link = (kind, id) => el("a", { href: address(kind, id) }, name(id));

/** The top of a page below the list of bandits. */
export const title = (heading, ...rest) =>
  el("div", { class: "title" }, el("a", { href: "#/" }, "Bandits"), el("h1", {}, heading), rest);

export const armLabel = (arm, colour) =>
  el("span", { class: "arm" }, el("span", { class: `swatch ${colour}` }), name(arm));

export function bar(share, label = percent(share)) {
  const filled = svg("rect", { width: `${100 * share}%`, height: "100%", rx: 3 });
  const picture = svg("svg", { "aria-hidden": "true" }, filled);
  return el("span", { class: "bar" }, picture, el("span", {}, label));
}

/** Each column has a `title`, a function `cell` of a row, and perhaps a class, its `kind`. */
export function table(columns, rows) {
  const titles = columns.map(({ title, kind }) => el("th", { scope: "col", class: kind }, title));
  const cellsOf = (row) =>
    columns.map(({ title, cell, kind }) =>
      el("td", { class: kind, "data-title": title.textContent ?? title }, cell(row)),
    );
  const body = el(
    "tbody",
    {},
    rows.map((row) => el("tr", {}, cellsOf(row))),
  );
  return el("table", {}, el("thead", {}, el("tr", {}, titles)), body);
}

/** Takes pairs of a term and its value. */
export const facts = (pairs) =>
  el(
    "dl",
    { class: "facts" },
    pairs.map(([term, value]) => el("div", {}, el("dt", {}, term), el("dd", {}, value))),
  );
