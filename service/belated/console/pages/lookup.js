// What happened in one decision, or to one subject. A search looks for both.

import { get } from "../api.js";
import { el } from "../dom.js";
import { Panel } from "../panel.js";
import { decisionRecord } from "../sections/decision.js";
import { decisionList } from "../sections/decisions.js";
import { searchForm } from "../sections/search.js";
import { card, empty, name, title } from "../widgets.js";

const KINDS = {
  decisions: { heading: "Decision", absent: "No decision has that id." },
  subjects: { heading: "Subject", absent: "No decision was made for that subject." },
  search: { heading: "Search", absent: "No decision has that id or that subject." },
};

export function lookupPage(kind, text) {
  const { heading, absent } = KINDS[kind];
  // A space is easily pasted along with an id, and easily left off an id that ends in one.
  const spellings = new Set([text, text.trim(), `${text.trim()} `].filter(Boolean));
  const record = new Panel(decisionRecord);
  const recordCard = card("What happened", record.element);
  const listPlace = el("div", { hidden: "" });
  const nothing = empty(absent);
  let list;

  async function refresh() {
    const [decision, subject] = await Promise.all([
      kind !== "subjects" && firstFound(spellings, findDecision),
      kind !== "decisions" && firstFound(spellings, findSubject),
    ]);
    if (decision) record.show(decision);
    if (subject && !list) {
      list = decisionList({ subject });
      listPlace.append(card("Decisions", el("p", {}, "For ", name(subject)), list.element));
    }
    if (subject) await list.refresh();
    recordCard.hidden = !decision;
    listPlace.hidden = !subject;
    nothing.hidden = Boolean(decision || subject);
  }
  const top = title(heading, searchForm(kind === "search" ? text : null));
  const element = el("div", { class: "stack" }, top, nothing, recordCard, listPlace);
  return { title: text, element, refresh };
}

async function firstFound(spellings, find) {
  for (const spelling of spellings) {
    const found = await find(spelling);
    if (found) return found;
  }
  return null;
}

async function findDecision(id) {
  if (id === "." || id === "..") return null; // A browser would take it for a folder.
  return get("decisions", id).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
}

async function findSubject(subject) {
  const { decisions } = await get("decisions", { subject, limit: 1 });
  return decisions.length > 0 && subject;
}
