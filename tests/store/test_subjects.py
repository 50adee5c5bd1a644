from contextlib import closing

from belated.store.db import migrations
from belated.store.db.database import connect
from belated.store.log import subjects
from tests.store.helpers import decide, new_bandit, proposal


def test_an_erased_row_is_overwritten_in_sqlites_files(tmp_path):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.glob("belated.db*"))

    with closing(connect(tmp_path)) as database:
        migrations.upgrade(database)
        bandit = new_bandit(database)
        proposals = [proposal(bandit, number) for number in "12"]
        for each, subject in zip(proposals, ["to-be-erased", "to-be-kept"], strict=True):
            each.decision.subject = subject
        decide(database, *proposals)
        assert b"to-be-erased" in on_disk()
        subjects.erase(database, "to-be-erased")
        assert b"to-be-erased" not in on_disk()
        assert b"to-be-kept" in on_disk()
