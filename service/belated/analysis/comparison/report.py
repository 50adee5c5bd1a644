"""A comparison of arms as JSON and in plain words, for the route and the commands alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from typing_extensions import TypedDict

from belated.analysis.comparison.difference import Estimate
from belated.analysis.comparison.estimator import FEWEST, Contrast
from belated.analysis.comparison.ranking import ArmVerdict, Ranking, rank
from belated.analysis.comparison.sample import Sample
from belated.analysis.formatting import duration, some

_THIN = 0.1  # of what an even split would give an arm

REASONS = {
    "never_together": "They were never on offer to the same visitors at the same time.",
    "no_support": (
        "Some visitors had next to no chance of getting one of them, "
        "so what it would earn from everyone is not known."
    ),
    "too_few_decisions": f"One of them has under {FEWEST} decisions or subjects to compare.",
    "too_few_rewards": "Too few decisions have earned other than the rest did.",
    "probabilities_misfit": (
        "They were not shown as often as their probabilities say. Perhaps the arm affects whether "
        "a decision is seen or logged, or it was not always on offer."
    ),
    "rewards_pending": "The one that is behind may only be slower: its rewards can still come.",
}


class ArmResult(TypedDict):
    arm: str
    verdict: ArmVerdict
    compared_decisions: int  # in which it and the leader were both on offer
    reward_rate: float | None  # if it had been shown to all of those
    leader_reward_rate: float | None
    difference: Estimate | None
    chance_of_being_best: float | None


class Comparison(TypedDict):
    verdict: Literal["winner", "unclear", "cannot_tell"]
    leader: str | None
    headline: str
    details: list[str]
    arms: list[ArmResult]  # the leader, and then from the highest difference down


def compare(sample: Sample) -> Comparison:
    if len(sample.arms) < 2:
        return nothing_to_compare("There is nothing to compare until two arms have been shown.")
    ranking = rank(sample)
    chances = ranking.chances()
    gains = {arm: each.gain for arm, each in ranking.compared.items()}
    order = sorted(
        ranking.contrasts, key=lambda x: (x not in gains, -gains.get(x, sample.decisions[x]))
    )
    results = [_result(sample, ranking, arm, chances.get(arm)) for arm in [ranking.leader, *order]]
    names: dict[str, list[str]] = defaultdict(list)
    for each in results[1:]:
        names[each["verdict"]].append(each["arm"])
    leader, can_tell = sample.arms[ranking.leader], any(x not in REASONS for x in names)
    refusals = [
        f"{some(names[verdict])} cannot be compared with {leader}. {reason}"
        for verdict, reason in REASONS.items()
        if verdict in names
    ]
    return {
        "verdict": "winner" if ranking.has_winner else "unclear" if can_tell else "cannot_tell",
        "leader": leader if ranking.compared else None,
        "headline": _headline(ranking, leader, names["worse"], can_tell),
        "details": [*refusals, *_caveats(sample, list(ranking.compared.values()))],
        "arms": results,
    }


def nothing_to_compare(headline: str) -> Comparison:
    return {
        "verdict": "cannot_tell",
        "leader": None,
        "headline": headline,
        "details": [],
        "arms": [],
    }


def _result(sample: Sample, ranking: Ranking, arm: int, chance: float | None) -> ArmResult:
    result: ArmResult = {
        "arm": sample.arms[arm],
        "verdict": ranking.verdict(arm),
        "compared_decisions": 0,
        "reward_rate": None,
        "leader_reward_rate": None,
        "difference": None,
        "chance_of_being_best": chance,
    }
    if found := ranking.compared.get(arm):
        result["compared_decisions"] = found.decisions
        result["reward_rate"] = found.first.value
        result["leader_reward_rate"] = found.second.value
        if not found.may_be_overtaken:
            interval = list(found.interval(ranking.alpha))
            result["difference"] = {"estimate": found.gain, "interval": interval}
    elif arm == ranking.leader and ranking.compared:
        widest = max(ranking.compared.values(), key=lambda each: each.decisions)
        result["compared_decisions"] = widest.decisions
        result["reward_rate"] = result["leader_reward_rate"] = widest.second.value
    elif arm == ranking.leader:
        result["verdict"] = ranking.verdict(next(iter(ranking.contrasts)))
    return result


def _headline(ranking: Ranking, leader: str, beaten: list[str], can_tell: bool) -> str:
    if ranking.has_winner:
        return f"{leader} earns more than {beaten[0] if len(beaten) == 1 else 'every other arm'}."
    if beaten:
        return f"{leader} earns more than {some(beaten)}, but is not clearly the best of all."
    return "No arm is clearly better." if can_tell else "The data cannot tell which arm is better."


def _caveats(sample: Sample, contrasts: Sequence[Contrast]) -> Iterator[str]:
    unclear = [each for each in contrasts if each.verdict() == "unclear"]
    if thin := [x.size for x in unclear if x.size < _THIN * x.decisions / len(sample.arms)]:
        yield (
            "Most visitors had little chance of getting one of the arms, so it is compared on as "
            f"few as {min(thin):,.0f} effective decisions."
            + " With min_exploration there would be more."
            * sample.watched
        )
    if any(each.outlier for each in contrasts):
        yield (
            "One subject or decision counts for so much that it sways the figures. "
            "A verdict is given only if it holds with it and without it."
        )
    if short := [each.horizon for each in contrasts if each.horizon < sample.window]:
        yield (
            f"This counts rewards that came within {duration(min(short))} of their decision. "
            "Too few decisions are older to tell of slower ones."
        )
