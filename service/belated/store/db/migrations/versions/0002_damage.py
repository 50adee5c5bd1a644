"""Keep why a record could not be read, and the bytes of a summary or lift that is made again.

`cause` has no default on purpose. A process of 0.1.0 that is still running takes an upgraded
checkpoint for a damaged one, and this keeps it from recording that.
"""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    expired = sa.Column("subjects_expired", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("bandits", expired)
    op.add_column("damage", sa.Column("cause", sa.Text))
    op.add_column("damage", sa.Column("data", sa.LargeBinary))
    op.execute("UPDATE damage SET cause = 'unknown'")
    with op.batch_alter_table("damage") as damage:
        damage.alter_column("cause", nullable=False)
    op.add_column("summaries", sa.Column("findings", sa.Text))

    # A deployment that has bandits keeps the keys that it already has in Redis.
    has_bandits = op.get_bind().scalar(sa.text("SELECT count(*) FROM bandits"))
    deployment = op.create_table("deployment", sa.Column("namespace", sa.Text, nullable=False))
    op.bulk_insert(deployment, [{"namespace": "" if has_bandits else f"{secrets.token_hex(8)}:"}])
