"""Index what each subject was shown and paid for, and let decisions refer to the settings' arms."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
SHOWN = """
    SELECT bandit_id, position, subject, arm, slots, decided_at, NULL, NULL FROM decisions
    WHERE subject IS NOT NULL AND number IS NOT NULL
"""
PAID = """
    SELECT d.bandit_id, d.position, subject, arm, slots, min(r.position), slot, reward_id
    FROM decisions d JOIN rewards r ON r.bandit_id = d.bandit_id AND decision_position = d.position
    WHERE subject IS NOT NULL AND reward_id IS NOT NULL
    GROUP BY d.bandit_id, d.position, slot, reward_id
"""


def upgrade() -> None:
    op.add_column("decisions", sa.Column("arms_revision", sa.BigInteger))
    op.add_column("rewards", sa.Column("remainder", sa.Double, nullable=False, server_default="0"))
    op.drop_index("rewards_of_a_decision")
    of_a_slot = ["bandit_id", "decision_position", "late", "slot"]
    op.create_index("rewards_of_a_decision", "rewards", [*of_a_slot, "position"])
    reward_id = sa.text("coalesce(reward_id, '')")
    op.create_index("rewards_by_id", "rewards", [*of_a_slot, reward_id, "received_at", "position"])
    is_activation = sa.text("decision_position IS NOT NULL")
    op.create_index(
        "activation_of_a_decision",
        "marks",
        ["bandit_id", "decision_position"],
        sqlite_where=is_activation,
        postgresql_where=is_activation,
    )
    op.create_table(
        "early_reports",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("event", sa.Text, nullable=False, index=True),
        sa.Column("received_at", sa.Double, nullable=False),
        sa.Column("rewards", sa.Text, nullable=False),
    )
    index = op.create_table(
        "subject_index",
        sa.Column("id", SERIAL, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("bandit_id", "position")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("key", "arm_key")),
        sa.Column("sort_key", sa.Double, nullable=False),
        sa.Column("slot", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(
            ["bandit_id", "position"],
            ["decisions.bandit_id", "decisions.position"],
            ondelete="CASCADE",
        ),
    )
    names = index.c.keys()[1:]
    for query in (SHOWN, PAID):
        found = op.get_bind().execute(sa.text(query).execution_options(yield_per=5000))
        for rows in found.partitions(5000):
            entries = [dict(zip(names, each, strict=True)) for r in rows for each in _entries(*r)]
            op.bulk_insert(index, entries)
    op.create_index("subject_lookup", "subject_index", ["key", "arm_key", "sort_key", "position"])
    op.create_index("subject_index_of_a_decision", "subject_index", ["bandit_id", "position"])


def _entries(*row: Any) -> Iterator[tuple[Any, ...]]:
    bandit, position, subject, arm, slots, sort_key, paid_slot, reward_id = row
    try:
        arms = [each[0] for each in json.loads(slots)] if slots else [arm]
        key, sort_key = _key(bandit, subject, reward_id or ""), float(sort_key)
    except (ValueError, TypeError, LookupError):
        return  # It is damaged.
    if not reward_id:
        yield bandit, position, key, 0, sort_key, 0
    for slot, shown in enumerate(arms):
        if paid_slot in (None, slot):
            yield bandit, position, key, _key(shown), sort_key, slot


def _key(*parts: object) -> int:
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
