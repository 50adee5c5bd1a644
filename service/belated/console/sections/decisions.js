// The decisions of a bandit or of a subject, newest first, a page at a time.

import { get } from "../api.js";
import { el } from "../dom.js";
import { exact, moment } from "../format.js";
import { Panel } from "../panel.js";
import { badge, empty, link, name, table } from "../widgets.js";

const PAGE = 10;
const ARMS_NAMED = 3;

/** `filter` has a `bandit` or a `subject`. Returns an `element` and a function `refresh`. */
export function decisionList(filter) {
  const starts = []; // of each page after the first, up to the one in view
  const panel = new Panel(({ decisions, next }) => {
    if (decisions.length === 0 && starts.length === 0) return empty("No decisions yet.");
    return [
      el("div", { class: "stacked" }, table(columnsFor(filter), decisions)),
      el(
        "div",
        { class: "pager" },
        starts.length > 0 && turner("Newer", () => starts.pop()),
        next !== null && turner("Older", () => starts.at(-1) === next || starts.push(next)),
      ),
    ];
  });

  function turner(label, turn) {
    const onclick = () => {
      turn();
      refresh();
    };
    return el("button", { class: "quiet", onclick }, label);
  }
  function refresh() {
    const before = starts.length > 0 && { before: starts.at(-1) };
    return panel.load(get("decisions", { ...filter, ...before, limit: PAGE }));
  }
  return { element: panel.element, refresh };
}

const columnsFor = (filter) => [
  { title: "Decision", kind: "text", cell: ({ decision_id: id }) => link("decisions", id) },
  { title: "Time", cell: ({ decided_at: time }) => moment(time) },
  filter.bandit
    ? { title: "Subject", kind: "text", cell: (row) => row.subject && link("subjects", row.subject) }
    : { title: "Bandit", kind: "text", cell: ({ bandit }) => link("bandits", bandit) },
  { title: "Shown", kind: "text", cell: shownArms },
  { title: "Reward", kind: "number", cell: ({ reward }) => exact(reward) },
];

const shownArms = ({ shown, control, seen }) =>
  el(
    "span",
    { class: "tagged" },
    name(shown.slice(0, ARMS_NAMED).join(", ")),
    shown.length > ARMS_NAMED && badge(`${shown.length - ARMS_NAMED} more`),
    control && badge("control"),
    !seen && badge("not seen"),
  );
