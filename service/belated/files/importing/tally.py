"""What became of a file's rows."""

from collections import Counter
from dataclasses import dataclass, field

from belated.files.tables.table import Report


@dataclass
class Tally:
    report: Report
    added: int = 0  # decisions
    rewards: int = 0  # of those
    known: int = 0  # decisions that the bandit had already
    bad: int = 0
    skipped: int = 0  # lines that are sound, but hold no decision
    remarks: Counter[str] = field(default_factory=Counter)  # how many rows each is true of

    def refuse(self, line: int, reason: str) -> None:
        self.bad += 1
        self.report(line, reason)

    def skip(self, what: str) -> None:
        self.skipped += 1
        self.remarks[f"Skipped, as {what}"] += 1
