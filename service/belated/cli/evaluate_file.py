"""Evaluates candidates on a table of past choices."""

from belated.analysis.offpolicy import candidates
from belated.cli.comparison import print_file_comparison
from belated.cli.evaluate_log import parse_candidate, replay
from belated.cli.terminal import print_json
from belated.domain.errors import InvalidInput
from belated.domain.limits import Limits
from belated.domain.settings import Settings
from belated.domain.validation import parse
from belated.features.reading import FeatureReader
from belated.files.choices import Choice, choice_reader
from belated.files.evaluation import assumptions
from belated.files.evaluation.log import as_log
from belated.files.options import ChoiceColumns
from belated.files.tables.sample import sample_rows
from belated.files.tables.table import Row, Table


def print_evaluation(
    table: Table,
    columns: ChoiceColumns,
    policies: list[str],
    changes: list[str],
    window: float | None,
    limit: int,
    as_json: bool,
) -> None:
    if window and not columns.reward_time:
        raise InvalidInput("--window needs --reward-time, the column with the time of each reward")
    read_choice, limits = choice_reader(table, columns), Limits()

    def read(row: Row) -> Choice:
        choice = read_choice(row)
        FeatureReader(limits).read(choice.context, "context")  # One bad row must not stop a replay.
        return choice

    sample = sample_rows(table, read, limit, lambda choice: choice.time or 0)
    # A failure has no time of its own, so beside timed rewards it is silence, as it would be live.
    is_delayed = columns.reward_time is not None
    log = as_log(sample.rows, zero_is_silence=is_delayed)
    window = window or 1 + max(choice.delay for choice in sample.rows)
    silence = 0 if is_delayed else None
    settings = parse(
        Settings, {"missing_reward": silence, "reward_window_seconds": window, "seed": 0}
    )
    wanted = [
        candidates.changed("belated", settings, {}),
        *(parse_candidate(settings, "--policy", text) for text in policies),
        *(parse_candidate(settings, "--settings", text) for text in changes),
        *candidates.most_shown(log),
    ]
    evaluation = replay(log, wanted, window, silence)

    assumed = list(assumptions.assumptions(sample.rows, columns))
    warnings = [*table.file.warnings, *assumptions.warnings(sample.rows, columns)]
    notes = list(sample.notes)
    if sample.unused:
        which = "older rows" if columns.time else "rows, picked at random"
        notes.append(f"Not used: {sample.unused:,} {which}. See --limit.")
    if later := sum(decision.slot > 0 for decision in log):
        notes.append(f"{later:,} rows in later positions teach, but are not compared.")
    if unknown := sum(each.slot == 0 and each.probabilities is None for each in log):
        notes.append(f"{unknown:,} rows with no probability teach, but are not compared.")
    if as_json:
        untimed = {} if columns.time else {"first_time": None, "last_time": None}
        counts = {"used": len(log), "unused": sample.unused, "bad": sample.bad}
        extras = {"rows": counts, "assumptions": assumed, "warnings": warnings, "notes": notes}
        print_json({**evaluation, **untimed, **extras})
    else:
        print_file_comparison(evaluation, assumed, warnings, notes)
