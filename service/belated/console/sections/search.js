// The form that finds a decision by its id, or the decisions of a subject.

import { el } from "../dom.js";
import { address } from "../widgets.js";

export function searchForm(value = null) {
  const input = el("input", {
    type: "search",
    placeholder: "Decision id or subject",
    "aria-label": "Decision id or subject",
    autocapitalize: "off",
    spellcheck: "false",
    required: "",
    value,
  });
  function onsubmit(event) {
    event.preventDefault();
    const wanted = address("search", input.value);
    if (location.hash === wanted) dispatchEvent(new Event("hashchange"));
    else location.hash = wanted;
  }
  return el("form", { role: "search", onsubmit }, input, el("button", {}, "Look up"));
}
