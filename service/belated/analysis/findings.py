"""What looks wrong with a bandit, in plain words, each with its remedy."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import Connection
from typing_extensions import TypedDict

from belated.analysis.formatting import duration
from belated.config import Config
from belated.domain.arms import features_of
from belated.domain.events import Decided
from belated.domain.validation import echo
from belated.features.reading import FeatureReader
from belated.store.reports import learner_status, summaries
from belated.store.reports.learner_status import LearnerStatus
from belated.store.state import damage, learners
from belated.store.state.bandits import StoredBandit

_DECISIONS_EXAMINED, _REWARDS_EXAMINED = 500, 1_000
_MANY_DECISIONS, _SOME = 300, 30
_NEARLY_ALL, _MANY_LATE = 0.9, 0.1
_STALE_SECONDS = 3 * 86_400
_MAX_FEATURES_NAMED = 5
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,9})([.,]\d+)?")
_NAME_OF_AN_ID = re.compile(r"(^|[._-])(id|ID|uid)$|[a-z]I[dD]$")


class Finding(TypedDict):
    code: str
    message: str
    remedy: str


@dataclass(frozen=True)
class Observations:
    bandit: StoredBandit
    decisions: list[Decided]  # the latest, newest first
    rewards: Sequence[Any]  # likewise
    learner_status: LearnerStatus
    learners: int
    set_aside: int
    max_lag: float


def diagnose(connection: Connection, bandit: StoredBandit, config: Config) -> list[Finding]:
    if not (status := learner_status.read(connection, [bandit]).get(bandit.id)):
        return []  # It has just been deleted.
    seen = Observations(
        bandit,
        list(summaries.recent_decisions(connection, bandit.id, _DECISIONS_EXAMINED)),
        summaries.recent_rewards(connection, bandit.id, _REWARDS_EXAMINED),
        status,
        learners.count_alive(connection, config.lease_seconds),
        sum(damage.counts(connection, bandit.id).values()),
        config.max_lag_seconds,
    )
    return [finding for check in _CHECKS for finding in check(seen)]


def _finding(code: str, message: str, remedy: str) -> Finding:
    return {"code": code, "message": message, "remedy": remedy}


def _no_rewards(seen: Observations) -> Iterator[Finding]:
    bandit = seen.bandit
    if bandit.decisions >= _MANY_DECISIONS and not bandit.rewarded_decisions and not seen.rewards:
        yield _finding(
            "no_rewards",
            f"No reward has ever arrived, after {bandit.decisions:,} decisions.",
            "Unless rewards are just slow, check that your code calls POST /reward with the "
            "decision_id of each answer, and what status it gets.",
        )


def _missing_reward_setting(seen: Observations) -> Iterator[Finding]:
    bandit, values = seen.bandit, {reward.value for reward in seen.rewards}
    share = bandit.rewarded_decisions / max(bandit.shown, 1)
    if len(seen.rewards) < _SOME:
        return
    if bandit.settings.missing_reward is None and len(values) == 1:
        yield _finding(
            "only_successes",
            f"Every recent reward is {values.pop()}, and silence is ignored, so arms look alike.",
            'If you report only successes, PATCH the bandit with {"missing_reward": 0}.',
        )
    elif bandit.settings.missing_reward is not None and share >= _NEARLY_ALL:
        yield _finding(
            "every_outcome_reported",
            f"{share:.0%} of decisions get a reward, yet silence counts as "
            f"{bandit.settings.missing_reward:g}, so outcomes that are delayed can pass for that.",
            'If you report every outcome, PATCH the bandit with {"missing_reward": null}.',
        )


def _stale_complete_through(seen: Observations) -> Iterator[Finding]:
    through = seen.bandit.complete_through
    age = seen.decisions[0].time - through if through and seen.decisions else 0
    if age > _STALE_SECONDS:
        yield _finding(
            "stale_complete_through",
            f"Rewards are complete only up to {duration(age)} ago, and nothing later is learned.",
            "See why the job that sends complete_through has stopped.",
        )


def _late_rewards(seen: Observations) -> Iterator[Finding]:
    late = sum(reward.late for reward in seen.rewards)
    if late >= _MANY_LATE * max(len(seen.rewards), _SOME):
        window = duration(seen.bandit.settings.reward_window_seconds)
        yield _finding(
            "late_rewards",
            f"{late / len(seen.rewards):.0%} of recent rewards missed the window of {window}, "
            "and teach nothing.",
            "Raise reward_window_seconds. If they happen in time but are sent later, "
            "send occurred_at.",
        )


def _suspect_features(seen: Observations) -> Iterator[Finding]:
    found = (
        _check_feature(path, values) for path, values in _feature_values(seen.decisions).items()
    )
    yield from list(filter(None, found))[:_MAX_FEATURES_NAMED]


def _feature_values(decisions: list[Decided]) -> dict[str, list[str | bool | float]]:
    values: dict[str, list[str | bool | float]] = defaultdict(list)
    for decision in decisions:
        chosen = features_of(decision.arm, decision.arms)
        for side, json in (("context", orjson.loads(decision.context)), ("arms.features", chosen)):
            features = FeatureReader().read(json)
            for path, value in (*sorted(features.categories, key=repr), *features.numbers.items()):
                values[f"{side}.{path}"].append(value)
    return values


def _check_feature(path: str, values: list[str | bool | float]) -> Finding | None:
    distinct, name = set(values), echo(path)
    texts = [value for value in distinct if isinstance(value, str)]
    numeric = [text for text in texts if _NUMBER.fullmatch(text)]
    is_named_id = bool(_NAME_OF_AN_ID.search(path))
    has_many = len(numeric) >= _SOME or sum(not text.isdigit() for text in numeric) >= _SOME / 3
    if has_many and len(numeric) >= _NEARLY_ALL * len(texts) and not is_named_id:
        return _finding(
            "number_as_string",
            f"{name} looks like a number sent as a string, so each value is a category of its own.",
            "Send it as a JSON number, with no quotes, unless it is a code.",
        )
    if len(distinct) >= max(2 * _SOME, len(values) / 2) and (
        is_named_id or len(texts) > len(distinct) / 2
    ):
        return _finding(
            "id_as_feature",
            f"{name} looks like an id: {len(distinct):,} of {len(values):,} recent values differ.",
            "Leave it out, and send what you know about the thing that it names.",
        )
    return None


def _learner(seen: Observations) -> Iterator[Finding]:
    lag, share = seen.learner_status.lag_seconds, seen.learner_status.sample_share
    if seen.bandit.paused:
        remedy = f"When you are ready: belated resume {seen.bandit.name}"
        yield _finding("paused", "Learning is paused, so the model stays as it is.", remedy)
    elif lag > seen.max_lag:
        yield _finding(
            "learner_behind",
            f"The learner is {duration(lag)} behind, so the model is out of date.",
            "Unless it is rebuilding, look in its log for learning_failed, or add learners."
            if seen.learners
            else "No learner is running. Start `belated learn`, or serve without --no-learner.",
        )
    elif share < 1:
        yield _finding(
            "learner_overloaded",
            f"The learner keeps up only by learning from {share:.0%} of the decisions.",
            "Estimates stay right. To use all the data, add learners or give this one more CPU.",
        )


def _damage(seen: Observations) -> Iterator[Finding]:
    if seen.set_aside:
        yield _finding(
            "damage",
            f"Stored records that could not be read, and were passed over: {seen.set_aside:,}.",
            "Check the disk, and that your backups can be restored.",
        )


_CHECKS: list[Callable[[Observations], Iterator[Finding]]] = [
    _learner,
    _no_rewards,
    _missing_reward_setting,
    _stale_complete_through,
    _late_rewards,
    _suspect_features,
    _damage,
]
