"""Create the log, and the tables for learning from it."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, nullable=False, **options)


def bandit_key() -> sa.Column[Any]:
    return required("bandit_id", sa.BigInteger, sa.ForeignKey("bandits.id"), primary_key=True)


def create_log_table(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        bandit_key(),
        required("position", sa.BigInteger, primary_key=True),
        *columns,
    )


def upgrade() -> None:
    create_the_log()
    create_the_learners_tables()
    probes = op.create_table("probes", required("time", sa.Double))
    op.bulk_insert(probes, [{"time": 0}])


def create_the_log() -> None:
    op.create_table(
        "bandits",
        required("id", SERIAL, primary_key=True),
        required("name", sa.Text),
        required("deleted", sa.Boolean),
        required("created_at", sa.Double),
        required("settings", sa.Text),
        required("head", sa.BigInteger),
        required("revision", sa.BigInteger),
        required("model_since", sa.BigInteger),
        required("control_since", sa.BigInteger),
        required("erased_at", sa.BigInteger),
        sa.Column("complete_through", sa.Double),
        required("paused", sa.Boolean),
        required("left_out", sa.Text),
        required("decisions", sa.BigInteger),
        required("shown", sa.BigInteger),
        required("rewarded_decisions", sa.BigInteger),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "one_bandit_per_name",
        "bandits",
        ["name"],
        unique=True,
        sqlite_where=sa.text("NOT deleted"),
        postgresql_where=sa.text("NOT deleted"),
    )

    create_log_table(
        "decisions",
        sa.Column("number", sa.BigInteger),
        required("id", sa.Text),
        required("decided_at", sa.Double),
        required("context", sa.Text),
        required("arms", sa.Text),
        required("default_arms", sa.Boolean),
        sa.Column("top", sa.Integer),
        sa.Column("timestamp", sa.Double),
        required("arm", sa.Text),
        required("probability", sa.Double),
        sa.Column("estimate", sa.Double),
        required("explored", sa.Boolean),
        required("model_version", sa.BigInteger),
        required("ranking", sa.Text),
        sa.Column("subject", sa.Text),
        sa.Column("slots", sa.Text),
        required("control", sa.Boolean),
        required("control_share", sa.Double),
        required("deferred", sa.Boolean),
        sa.Column("activated_at", sa.Double),
        sa.Column("imported_at", sa.Double),
        sa.Column("settled", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("keeps_lift", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_index(
        "imported_decisions",
        "decisions",
        ["bandit_id", "decided_at"],
        sqlite_where=sa.text("imported_at IS NOT NULL"),
        postgresql_where=sa.text("imported_at IS NOT NULL"),
    )
    op.create_index(
        "decisions_of_a_subject",
        "decisions",
        ["subject", "bandit_id", "decided_at"],
        sqlite_where=sa.text("subject IS NOT NULL"),
        postgresql_where=sa.text("subject IS NOT NULL"),
    )
    op.create_index("one_decision_per_id", "decisions", ["id"], unique=True)

    create_log_table(
        "rewards",
        required("decision_position", sa.BigInteger),
        required("slot", sa.Integer),
        sa.Column("reward_id", sa.Text),
        required("value", sa.Double),
        required("occurred_at", sa.Double),
        required("received_at", sa.Double),
        required("late", sa.Boolean),
        sa.Column("total", sa.Double),
        sa.Column("previous_total", sa.Double),
    )
    op.create_index(
        "rewards_of_a_decision", "rewards", ["bandit_id", "decision_position", "position"]
    )

    create_log_table(
        "marks",
        required("kind", sa.Text),
        required("time", sa.Double),
        sa.Column("detail", sa.Text),
        sa.Column("decision_position", sa.BigInteger),
    )


def create_the_learners_tables() -> None:
    op.create_table(
        "checkpoints",
        required("id", SERIAL, primary_key=True),
        required("bandit_id", sa.BigInteger, sa.ForeignKey("bandits.id")),
        required("position", sa.BigInteger),
        required("model_version", sa.BigInteger),
        required("created_at", sa.Double),
        required("complete", sa.Boolean),
        sqlite_autoincrement=True,
    )
    op.create_index("checkpoints_of_a_bandit", "checkpoints", ["bandit_id"])
    op.create_table(
        "checkpoint_parts",
        required("checkpoint_id", sa.BigInteger, sa.ForeignKey("checkpoints.id"), primary_key=True),
        required("content", sa.Text, primary_key=True),
        required("start", sa.BigInteger, primary_key=True),
        required("data", sa.LargeBinary),
    )
    op.create_table(
        "learners",
        required("id", SERIAL, primary_key=True),
        required("name", sa.Text),
        required("beat", sa.BigInteger),
        required("seen_at", sa.Double),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "leases",
        bandit_key(),
        sa.Column("learner_id", sa.BigInteger),
        required("fence", sa.BigInteger),
        required("position", sa.BigInteger),
        required("model_version", sa.BigInteger),
        sa.Column("label", sa.Text),
        required("saved_position", sa.BigInteger),
        sa.Column("trained_at", sa.Double),
        required("training_seconds", sa.Double),
        sa.Column("prediction_error", sa.Double),
        required("sample_share", sa.Double),
    )
    op.create_table(
        "summaries",
        bandit_key(),
        required("position", sa.BigInteger),
        sa.Column("data", sa.LargeBinary),
        sa.Column("lift", sa.LargeBinary),
    )
    op.create_table(
        "spare_snapshots",
        bandit_key(),
        required("model_version", sa.BigInteger),
        required("data", sa.LargeBinary),
    )
    op.create_table(
        "damage",
        bandit_key(),
        required("kind", sa.Text, primary_key=True),
        required("key", sa.BigInteger, primary_key=True),
        required("found_at", sa.Double),
    )
