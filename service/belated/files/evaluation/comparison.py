"""Compares a table's arms, and withholds a verdict that rests on what the table cannot show."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from belated.analysis.comparison.propensity import cross_table, numbered
from belated.analysis.comparison.report import Comparison, compare, nothing_to_compare
from belated.analysis.comparison.sample import Sample
from belated.analysis.formatting import some
from belated.domain.arrays import Array
from belated.files.evaluation.design import Design
from belated.files.evaluation.rows import Values

_FEWEST_TOTALS = 5
_NEARLY_ALL = 0.95
_FEW_SUBJECTS, _MOST_SUBJECTS = 0.01, 0.5


class Compared(NamedTuple):
    sample: Sample
    comparison: Comparison
    warnings: list[str]

    @property
    def is_withheld(self) -> bool:
        return not self.comparison["arms"]


def compare_arms(design: Design) -> Compared:
    sample = design.sample(design.strata)
    comparison = compare(sample)
    warnings = list(_split_warnings(design))
    doubts = [*_totals_doubts(design), *_cause_doubts(design, comparison, warnings)]
    doubts += _subject_doubts(design, comparison, warnings)
    if doubts:
        comparison = nothing_to_compare("The data cannot tell which arm is better.")
        comparison["details"] += doubts
    total = int(design.count.sum())
    sizes = (each["compared_decisions"] for each in comparison["arms"] if each["difference"])
    if (fewest := min(sizes, default=total)) < total:
        comparison["details"].append(
            f"Arms are compared only where both were given out: on {fewest:,} of the {total:,} "
            f"choices{' or more' * (len(sample.arms) > 2)}."
        )
    return Compared(sample, comparison, warnings)


def _split_warnings(design: Design) -> Iterator[str]:
    clock, columns = design.clock, design.strata.columns
    if clock and clock in columns and not design.has_probabilities:
        yield (
            f"The split between the arms changes with {clock.name!r}, "
            "so they are compared at the same times."
        )
    if others := [each for each in columns if each is not clock]:
        yield (
            f"The arms do not look random: they vary with {_names(others)}, so they are compared "
            "on rows that are alike in that. A cause that is not in the file would still mislead: "
            "give --probability if you have it."
        )


def _totals_doubts(design: Design) -> Iterator[str]:
    if not (totals := design.totals):
        return
    if not totals.showings:
        yield (
            "The rows look like totals, one for each arm"
            + (f" and {_names(totals.keys)}" if totals.keys else "")
            + ". Name the column that says of how many showings, with --count. "
            "If a row is one showing, name who saw it with --subject."
        )
    elif design.hides_spread and np.bincount(design.cluster).size < _FEWEST_TOTALS:
        yield (
            "The rows are totals, which do not say how much one showing's reward varies. "
            f"Give a row for each showing, or totals for {_FEWEST_TOTALS} days or more."
        )


def _cause_doubts(design: Design, found: Comparison, warnings: list[str]) -> Iterator[str]:
    """To allow for a cause of the arm removes a bias, but to allow for an effect of it adds one.

    Words, such as a country, are taken for causes. A number, such as the time on a page, may be
    either, and so may a column that all but repeats the arm.
    """
    columns = [each for each in design.strata.columns if each is not design.clock]
    if not columns:
        return
    doubtful = [x for x in columns if x.kind == "number" or _repeats_arm(x, design.rows.arm)]
    kept = [x for x in design.covariates if doubtful and x not in doubtful]
    plain = compare(design.sample(design.stratified(kept)))
    if _claims(plain) == _claims(found):
        return
    if doubtful:
        yield f"If {_names(doubtful)} was settled before the arm was chosen: {found['headline']}"
        yield (
            f"If it describes the arm, or the arm can change it: {plain['headline']} "
            "Then leave it out with --ignore."
        )
    else:
        warnings.append(
            f"If the arm can change {_names(columns)}, leave that out with --ignore. "
            "The verdict is then another."
        )


def _subject_doubts(design: Design, found: Comparison, warnings: list[str]) -> Iterator[str]:
    if not design.subject:
        return
    arms, cluster = len(design.rows.arms), design.cluster
    is_mixed = np.bincount(np.unique(cluster * arms + design.rows.arm) // arms) > 1
    if (share := is_mixed.mean()) <= _FEW_SUBJECTS:
        yield from _unit_doubts(design, found)
        return
    warnings.append(
        f"{is_mixed.sum():,} of the {len(is_mixed):,} subjects in {design.subject.name!r} "
        f"({share:.0%}) are in {'both arms' if arms == 2 else 'more than one arm'}. If each was "
        "meant to keep one, the assignment is faulty, and one arm gets credit for another's effect."
    )
    if share <= _MOST_SUBJECTS and _claims(found):
        rest = design.without(is_mixed[cluster])
        without = compare(rest.sample(rest.strata))
        if without["leader"] != found["leader"]:
            yield (
                f"{found['leader']} leads only through the subjects that had more than one arm. "
                f"Without them: {without['headline']}"
            )


def _unit_doubts(design: Design, found: Comparison) -> Iterator[str]:
    """An arm that brings people back gets more rows, and may earn less from each of them."""
    cluster, reward = design.cluster, design.rows.reward
    firsts = np.unique(cluster, return_index=True)[1]
    subjects = design.without(~np.isin(np.arange(len(cluster)), firsts))

    def by_subject(values: Array) -> Comparison:
        totals = np.bincount(cluster, values)[cluster[np.sort(firsts)]]
        rows = replace(subjects.rows, reward=totals, reward_time=subjects.rows.time)
        each = replace(subjects, rows=rows, end=math.inf)
        return compare(each.sample(each.stratified([])))

    if design.totals or not _claims(by_subject(np.ones(len(cluster)))):
        return
    is_repeated = (reward == reward[firsts][cluster]).all()  # Each row has its subject's outcome.
    earned = by_subject(reward / np.bincount(cluster)[cluster] if is_repeated else reward)
    if _claims(earned) != _claims(found):
        yield f"The arms differ in how many rows a subject has. By the row: {found['headline']}"
        yield f"By the subject: {earned['headline']} For that, give each subject one row."


def _claims(comparison: Comparison) -> set[tuple[str | None, str]]:
    return {(comparison["leader"], x["arm"]) for x in comparison["arms"] if x["verdict"] == "worse"}


def _repeats_arm(column: Values, arm: Array) -> bool:
    table = cross_table(numbered(arm), column.codes, np.ones(len(arm)))
    return bool(table.max(axis=1).sum() >= _NEARLY_ALL * len(arm))


def _names(columns: list[Values]) -> str:
    return some([repr(each.name) for each in columns])
