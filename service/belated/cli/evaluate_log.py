"""Evaluates candidates on a bandit's stored log."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rich.console import Console
from rich.progress import track

from belated.analysis import summary_cache
from belated.analysis.delays import Delays
from belated.analysis.formatting import duration
from belated.analysis.offpolicy import candidates
from belated.analysis.offpolicy.candidates import Candidate
from belated.analysis.offpolicy.replay import NothingToJudge, evaluate
from belated.analysis.offpolicy.results import Evaluation
from belated.cli.comparison import print_comparison
from belated.cli.terminal import print_json
from belated.domain.errors import InvalidInput
from belated.domain.json import parse_json
from belated.domain.logged import LoggedDecision, LoggedMark
from belated.domain.settings import Settings
from belated.domain.validation import shorten
from belated.store.db.database import Database
from belated.store.reports import logged
from belated.store.state import bandits

_WINDOWS = {"1s": 1, "10s": 10, "1m": 60, "10m": 600, "1h": 3600, "6h": 21_600, "1d": 86_400}

_NOTES = {
    "pending": "Not used: {:,} decisions whose rewards may still come. See --window.",
    "older": "Not used: {:,} older decisions. See --limit.",
    "unseen": "Not used: {:,} deferred decisions that were never seen.",
    "unusable": "Not used: {:,} decisions that are damaged, or in a period that is left out.",
    "control": "{:,} control decisions teach the candidates, but are not compared.",
    "slates": "In {:,} slates only the first slot is compared. The other slots teach.",
}


@dataclass(frozen=True)
class StoredLog:
    settings: Settings
    window: float
    excerpt: logged.Excerpt
    marks: list[LoggedMark]


def read_log(database: Database, name: str, window: float | None, limit: int) -> StoredLog:
    with database.read() as connection:
        bandit = bandits.get(connection, name)
        if (began := logged.earliest_time(connection, bandit)) is None:
            raise NothingToJudge(f"{name} has no decision in its log yet")
    summary = summary_cache.current(database, bandit)
    window = window or bandit.settings.reward_window_seconds
    known = now = summary.now if bandit.settings.replay else time.time()
    if bandit.complete_through is not None:
        known = min(known, bandit.complete_through)
    with database.read() as connection:
        excerpt = logged.read(connection, bandit, window, known, limit)
        marks = logged.completions(connection, bandit)
    if excerpt.pending and not excerpt.decisions:
        delays = Delays(summary, bandit.settings)
        raise NothingToJudge(_explain_all_pending(name, window, known - began, delays, known < now))
    return StoredLog(bandit.settings, window, excerpt, marks)


def named_candidates(
    present: Settings, policies: list[str], settings: list[str], arms: list[str]
) -> list[Candidate]:
    """The candidates that the flags ask for."""
    return [
        *(candidates.as_now(present) if policies or settings else []),
        *(parse_candidate(present, "--policy", text) for text in policies),
        *(parse_candidate(present, "--settings", text) for text in settings),
        *map(candidates.fixed_arm, arms),
    ]


def print_evaluation(log: StoredLog, wanted: list[Candidate], as_json: bool) -> None:
    excerpt = log.excerpt
    evaluation = replay(
        excerpt.decisions,
        wanted or candidates.usual(log.settings, excerpt.decisions),
        window=log.window,
        silence=log.settings.missing_reward,
        marks=log.marks,
    )
    counts = {kind: getattr(excerpt, kind) for kind in _NOTES}
    if as_json:
        print_json({**evaluation, "log": counts})
    else:
        notes = [_NOTES[kind].format(count) for kind, count in counts.items() if count]
        print_comparison(evaluation, notes)


def replay(
    log: Sequence[LoggedDecision],
    wanted: list[Candidate],
    window: float,
    silence: float | None,
    marks: Sequence[LoggedMark] = (),
) -> Evaluation:
    terminal = Console(stderr=True)
    hidden = not terminal.is_terminal
    bar = partial(track, description="Replaying", console=terminal, transient=True, disable=hidden)
    return evaluate(log, wanted, window=window, silence=silence, marks=marks, track=bar)


def parse_candidate(present: Settings, flag: str, text: str) -> Candidate:
    try:
        is_name = flag == "--policy" and not text.lstrip().startswith("{")
        value = text if is_name else parse_json(text)
        return candidates.changed(text, present, {"policy": value} if flag == "--policy" else value)
    except InvalidInput as error:
        raise InvalidInput(f"{flag} {shorten(text)}: {error}") from None


def _explain_all_pending(
    name: str, window: float, span: float, delays: Delays, is_marked: bool
) -> str:
    if span <= 0 and is_marked:
        return "every decision is later than complete_through. Evaluate once its rewards are sent"
    reach = "up to complete_through " if is_marked else ""
    message = (
        f"rewards may still come for every decision: the window is {duration(window)}, "
        f"and the log {reach}covers {duration(max(span, 0))}."
    )
    if (most := delays.report()["p90_seconds"]) is None:
        return f"{message} No reward has come yet."
    possible = [text for text, seconds in _WINDOWS.items() if seconds <= span / 2] or ["1s"]
    shorter = next((text for text in possible if _WINDOWS[text] >= most), possible[-1])
    return (
        f"{message}\nSo far 90% of rewards came within {duration(most)}. "
        f"Wait, or count only quick ones:\n  belated evaluate {name} --window {shorter}"
    )
