"""Where each bandit's last findings are kept."""

from sqlalchemy import Connection, select, update

from belated.store.db.tables import summaries


def load_all(connection: Connection) -> dict[int, str | None]:
    return dict(connection.execute(select(*summaries.c["bandit_id", "findings"])).all())


def save(connection: Connection, bandit_id: int, document: str) -> None:
    connection.execute(update(summaries).filter_by(bandit_id=bandit_id).values(findings=document))
