// Which arm the rewards show to be best for whom.

import { el } from "../dom.js";
import { percent, plural } from "../format.js";
import { armLabel, empty, name, note, table } from "../widgets.js";

const FEW_DECISIONS = 200;
const [CLEAR, LIKELY] = [0.975, 0.7];

export function segmentTables({ segments, randomised_decisions: compared }, palette) {
  if (segments.length === 0) return empty(whyNone(compared));
  const columnsFor = (feature) => [
    { title: name(feature), kind: "group text", cell: ({ value }) => name(value) },
    { title: "Best arm", kind: "text", cell: (group) => winner(group, palette) },
    { title: "Chance", kind: "number", cell: chance },
    { title: "Traffic", kind: "number", cell: ({ share }) => percent(share) },
  ];
  return [
    el(
      "div",
      { class: "segments" },
      segments.map(({ feature, groups }) => table(columnsFor(feature), groups)),
    ),
    note(
      `From the rewards of ${plural(compared, "decision")} whose arm was drawn at random. `,
      "The chance is that no other arm does better for that group.",
    ),
  ];
}

const whyNone = (compared) =>
  compared < FEW_DECISIONS
    ? "It cannot tell yet. That takes hundreds of decisions whose arm was drawn at random and " +
      "whose outcome is known. If the policy makes no random draws, set min_exploration."
    : `No group is known to need an arm of its own, after ${plural(compared, "decision")}.`;

function winner({ arm, chance_of_being_best: chance }, palette) {
  const hedge = chance < CLEAR && (chance < LIKELY ? "unclear, perhaps" : "probably");
  const label = armLabel(arm, palette.colourOf(arm));
  return el("span", { class: "tagged" }, hedge && el("span", { class: "note" }, hedge), label);
}

const chance = (group) => percent(Math.min(group.chance_of_being_best, 0.999));
