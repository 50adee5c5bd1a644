"""What became of a file's rows."""

from collections import Counter
from dataclasses import dataclass, field

from belated.files.tables.table import OnBadRow


@dataclass
class ImportReport:
    on_bad_row: OnBadRow
    added: int = 0  # decisions
    rewards: int = 0  # of those
    known: int = 0  # decisions that the bandit had already
    bad: int = 0
    skipped: int = 0  # lines that are valid, but hold no decision
    notes: Counter[str] = field(default_factory=Counter)  # how many rows each is true of

    def reject(self, line: int, reason: str) -> None:
        self.bad += 1
        self.on_bad_row(line, reason)

    def skip(self, what: str) -> None:
        self.skipped += 1
        self.notes[f"Skipped, as {what}"] += 1
