"""Works out how a table's test was run, and makes of its rows a sample for the estimator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from belated.analysis.comparison.propensity import Covariate, cross_table, numbered, stratify
from belated.analysis.comparison.sample import Assignment, Rewards, Sample
from belated.domain.arrays import Array
from belated.domain.errors import InvalidInput
from belated.files.evaluation import roles
from belated.files.evaluation.roles import Roles, Totals
from belated.files.evaluation.rows import Rows, Values

_FEWEST_CLOSED = 0.25  # of the rows. In a younger file all count, for as long as they have waited.


class Strata(NamedTuple):
    stratum: Array  # for each row
    period: Array  # for each stratum
    shares: Array  # by stratum and arm
    columns: list[Values]  # that the shares vary with


@dataclass(frozen=True)
class Design:
    rows: Rows  # those that are compared
    index: Array  # their places in the table
    clock: Values | None
    subject: Values | None
    totals: Totals | None
    outcomes: list[Values]  # columns that follow from the choice, so are no cause of it
    window: float
    end: float  # of the file. It is inf if rewards have no times.
    pending: int  # rows that are left out because their window is open

    @cached_property
    def count(self) -> Array:
        column = self.totals and self.totals.showings
        return column.values if column else np.ones(len(self.rows))

    @cached_property
    def cluster(self) -> Array:
        own = np.arange(len(self.rows))
        if self.subject:
            return numbered(np.where(np.isnan(self.subject.values), -1 - own, self.subject.codes))
        return roles.key_of(self.totals.keys, len(own)) if self.totals else own

    @property
    def has_probabilities(self) -> bool:
        return bool(np.isfinite(self.rows.probability).all())

    @cached_property
    def covariates(self) -> list[Values]:
        """What may have decided the arm, beside the time."""
        if self.has_probabilities:
            return []
        possible = self.totals.keys if self.totals else self.rows.others
        excluded = [self.clock, self.subject, *self.outcomes]
        return [
            each
            for each in possible
            if not (each.is_ignored or each in excluded or roles.is_identifier(each))
        ]

    @cached_property
    def strata(self) -> Strata:
        return self.stratified(self.covariates)

    def stratified(self, covariates: Sequence[Values]) -> Strata:
        arm, count, arms = self.rows.arm, self.count, len(self.rows.arms)
        # A subject that keeps its arm was drawn once, however many rows it has.
        pairs = numbered(self.cluster * arms + arm)
        draws = count / np.bincount(pairs)[pairs] if self.subject else count
        timed = [self.clock] if self.clock else []
        periods = found = stratify(arm, draws, list(map(_covariate, timed)))
        if covariates:
            found = stratify(arm, draws, list(map(_covariate, [*timed, *covariates])))
        table = np.zeros((found.stratum.max() + 1, arms))
        table[:, : arm.max() + 1] = cross_table(found.stratum, arm, count)
        period = periods.stratum[np.unique(found.stratum, return_index=True)[1]]
        used = [each for each in [*timed, *covariates] if each.name in found.used]
        return Strata(found.stratum, period, table / table.sum(axis=1, keepdims=True), used)

    def sample(self, strata: Strata) -> Sample:
        rows, (stratum, period, shares, _) = self.rows, strata
        probability = shares[stratum, rows.arm]
        inverse = np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)
        if self.has_probabilities:
            # Only the arm shown has its probability, so the mean of the inverse is estimated.
            probability, seen = rows.probability, np.zeros_like(shares)
            np.add.at(seen, (stratum, rows.arm), self.count / probability**2)
            inverse = np.maximum(seen / np.bincount(stratum, self.count)[:, None], inverse)
        row, reward, count = self._outcomes()
        paid = np.flatnonzero(reward)
        delay = np.nan_to_num(rows.reward_time - rows.time)[row][paid]
        return Sample(
            rows.arms,
            rows.arm[row],
            Assignment(probability[row], stratum[row], period, csc_array(inverse)),
            Rewards(paid, reward[paid], delay, np.ones(len(paid))),
            age=self.end - np.nan_to_num(rows.time[row]),
            cluster=self.cluster[row],
            count=count,
            window=self.window,
        )

    @property
    def hides_spread(self) -> bool:
        """Totals of clicks say what each showing earned, and totals of money do not."""
        if not (self.totals and self.totals.showings):
            return False
        reward = self.rows.reward
        is_count = ((reward % 1 == 0) & (reward >= 0) & (reward <= self.count)).all()
        return not (is_count or self.totals.are_means)

    def without(self, is_left_out: Array) -> "Design":
        kept = np.flatnonzero(~is_left_out)
        rows = self.rows.take(kept)
        taken = dict(zip(self.rows.others, rows.others, strict=True))

        def take(column: Values) -> Values:
            return taken.setdefault(column, replace(column, values=column.values[kept]))

        totals = self.totals and self.totals._replace(
            showings=self.totals.showings and take(self.totals.showings),
            keys=list(map(take, self.totals.keys)),
        )
        return replace(
            self,
            rows=rows,
            index=self.index[kept],
            clock=self.clock and take(self.clock),
            subject=self.subject and take(self.subject),
            totals=totals,
            outcomes=list(map(take, self.outcomes)),
        )

    def _outcomes(self) -> tuple[Array, Array, Array]:
        """A row, a reward, and how many showings earned it. A total of clicks gives two of them."""
        row, reward, count = np.arange(len(self.rows)), self.rows.reward, self.count
        if not (self.totals and self.totals.showings):
            return row, reward, count
        if self.hides_spread:
            return row, reward / count, count
        successes = reward * count if self.totals.are_means else reward
        counts = np.append(successes, count - successes)
        return (
            np.tile(row, 2)[counts > 0],
            np.repeat([1.0, 0], len(row))[counts > 0],
            counts[counts > 0],
        )


def design_of(rows: Rows, named: Roles, window: float | None) -> Design:
    by_name = {each.name: each for each in rows.others}
    outcomes = roles.outcomes(rows)
    clock = roles.clock(rows, named.time, outcomes)
    subject = by_name[named.subject] if named.subject else roles.subject(rows)
    count = by_name[named.showings] if named.showings else None
    if count and not (count.kind == "number" and (count.values >= 0).all()):
        raise InvalidInput(f"--count: {count.name!r} must hold a number, 0 or more, in every row")
    totals = roles.totals(rows, clock, count) if count or not subject else None

    end, delays = math.inf, rows.reward_time - rows.time
    is_timed = np.isfinite(delays) & (rows.reward != 0)
    if is_timed.any() or window:
        end = float(np.nanmax([rows.time, rows.reward_time]))
    is_open = np.zeros(len(rows), bool)
    if window and np.mean(rows.time + window <= end) >= _FEWEST_CLOSED:
        is_open = rows.time + window > end

    is_compared = np.nan_to_num(rows.position) == np.nan_to_num(rows.position).min()
    if np.isfinite(rows.probability).any():
        is_compared &= np.isfinite(rows.probability)
    if totals and totals.showings:
        is_compared &= totals.showings.values > 0
    if not (is_compared & ~is_open).any():
        raise InvalidInput("no row in the first position has a probability, a count and an outcome")
    pending = int((is_open & is_compared).sum())
    found = clock, subject, totals, outcomes, window or math.inf, end, pending
    return Design(rows, np.arange(len(rows)), *found).without(is_open | ~is_compared)


def _covariate(column: Values) -> Covariate:
    return Covariate(column.name, column.codes, column.kind != "text")
