"""Plays candidates through logged decisions, and judges each against what was really earned."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from belated.analysis.offpolicy import estimators
from belated.analysis.offpolicy.candidates import Candidate
from belated.analysis.offpolicy.estimators import Term
from belated.analysis.offpolicy.policies import FixedArm, ReplayedPolicy, RewardModel
from belated.analysis.offpolicy.results import Evaluation
from belated.domain.arms import offered
from belated.domain.errors import BelatedError, InvalidInput
from belated.domain.logged import LoggedDecision, LoggedMark
from belated.domain.validation import shorten
from belated.engine.retrieve import retrieve_logged


class NothingToJudge(BelatedError):
    """The log is too young, or too silent."""


def evaluate(
    log: Iterable[LoggedDecision],
    candidates: Sequence[Candidate],
    *,
    window: float,
    silence: float | None = 0,
    complete_through: float = math.inf,
    marks: Sequence[LoggedMark] = (),
    track: Callable[[list[LoggedDecision]], Iterable[LoggedDecision]] = iter,
) -> Evaluation:
    """Takes decisions in the order they were made. `track` can show progress.

    Only those whose window had closed by `complete_through` are used, rewarded or not, or quick
    rewards would count for more than slow ones.
    """
    closed = [decision for decision in log if decision.time + window <= complete_through]
    drawn = [decision for decision in closed if decision.probabilities is not None]
    judged = [decision for decision in drawn if decision.outcome(window, silence) is not None]
    if not judged:
        raise NothingToJudge("no decision of the policy has both a closed window and an outcome")
    _check_arms(candidates, judged)

    terms = _play(track(closed), candidates, marks, window, silence, len(judged))
    return {
        "decisions": len(judged),
        "first_time": min(decision.time for decision in judged),
        "last_time": max(decision.time for decision in judged),
        "window_seconds": window,
        "silent_decisions": len(drawn) - len(judged),
        "rewards_after_window": sum(len(each.rewards) - len(each.totals(window)) for each in drawn),
        "logged": estimators.mean(np.array([each.outcome(window, silence) for each in judged])),
        "candidates": [
            {"name": candidate.name, **estimators.judge(its_terms)}
            for candidate, its_terms in zip(candidates, terms, strict=True)
        ],
    }


def _play(
    decisions: Iterable[LoggedDecision],
    candidates: Sequence[Candidate],
    marks: Sequence[LoggedMark],
    window: float,
    silence: float | None,
    count: int,
) -> list[list[Term]]:
    players = [
        FixedArm(each.plays) if isinstance(each.plays, str) else ReplayedPolicy(each.plays, marks)
        for each in candidates
    ]
    model, cap = RewardModel(), estimators.largest_weight(count)
    terms: list[list[Term]] = [[] for _ in players]
    for decision in decisions:
        outcome = decision.outcome(window, silence)
        if decision.probabilities is not None and outcome is not None:
            on_offer = retrieve_logged(decision.context, decision.arms)
            logged = np.array(decision.probabilities)
            predictions = model.predict(on_offer, decision.time)
            shown = on_offer.arms.index(decision.arm)
            for player, kept in zip(players, terms, strict=True):
                if (wanted := player.probabilities(on_offer, decision.time)) is not None:
                    kept.append(estimators.term(logged, wanted, predictions, shown, outcome, cap))
        if outcome is not None:
            model.follow(decision, outcome)
        for player in players:
            player.follow(decision)
    return terms


def _check_arms(candidates: Sequence[Candidate], decisions: Sequence[LoggedDecision]) -> None:
    on_offer = {arm for arms in {each.arms for each in decisions} for arm in offered(arms)}
    for candidate in candidates:
        if isinstance(candidate.plays, str) and candidate.plays not in on_offer:
            some = ", ".join(map(shorten, sorted(on_offer)[:10]))
            raise InvalidInput(
                f"the arm '{shorten(candidate.plays)}' was never on offer. These were: {some}"
            )
