"""Evaluates candidates on a table of past choices."""

import orjson

from belated.analysis.offpolicy import candidates
from belated.cli import evaluating
from belated.cli.comparison import print_file_comparison
from belated.domain.errors import InvalidInput
from belated.domain.settings import Settings
from belated.domain.validation import parse
from belated.files.tables.table import Table
from belated.files.trials import caveats
from belated.files.trials.choices import Roles, read_choices
from belated.files.trials.logs import as_log


def report(
    table: Table,
    roles: Roles,
    policies: list[str],
    changes: list[str],
    window: float | None,
    limit: int,
    as_json: bool,
) -> None:
    if window and not roles.reward_time:
        raise InvalidInput("--window needs --reward-time, the column with the time of each reward")
    taken = read_choices(table, roles, limit)
    # A failure has no time of its own, so beside timed rewards it is silence, as it would be live.
    is_delayed = roles.reward_time is not None
    log = as_log(taken.rows, zero_is_silence=is_delayed)
    window = window or 1 + max(choice.delay for choice in taken.rows)
    silence = 0 if is_delayed else None
    settings = parse(
        Settings, {"missing_reward": silence, "reward_window_seconds": window, "seed": 0}
    )
    wanted = [
        candidates.changed("belated", settings, {}),
        *(evaluating.changed(settings, "--policy", text) for text in policies),
        *(evaluating.changed(settings, "--settings", text) for text in changes),
        *candidates.most_shown(log),
    ]
    evaluation = evaluating.replay(log, wanted, window, silence)

    assumptions = list(caveats.assumptions(taken.rows, roles))
    warnings = list(caveats.warnings(taken.rows, roles))
    notes = list(taken.notes)
    if taken.unused:
        which = "older rows" if roles.time else "rows, picked at random"
        notes.append(f"Not used: {taken.unused:,} {which}. See --limit.")
    if later := sum(decision.slot > 0 for decision in log):
        notes.append(f"{later:,} rows in later positions teach, but are not compared.")
    if as_json:
        untimed = {} if roles.time else {"first_time": None, "last_time": None}
        counts = {"used": len(log), "unused": taken.unused, "bad": taken.bad}
        extras = {"rows": counts, "assumptions": assumptions, "warnings": warnings, "notes": notes}
        print(orjson.dumps({**evaluation, **untimed, **extras}, None, orjson.OPT_INDENT_2).decode())
    else:
        print_file_comparison(evaluation, assumptions, warnings, notes)
