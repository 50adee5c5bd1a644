import random
import re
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


def test_no_copy_is_left_where_a_row_was_before_it_moved(tmp_path):
    rng = random.Random(0)
    with closing(connect(tmp_path)) as database:
        migrations.upgrade(database)
        bandit = new_bandit(database)
        proposals = [proposal(bandit, str(number)) for number in range(3000)]
        for each in proposals:
            each.decision.subject = f"subject-{rng.randrange(100):02}"
            each.decision.context = f'{{"{each.decision.subject}":"{"x" * rng.randrange(600)}"}}'
        decide(database, *proposals)
        for number in range(60):
            subjects.erase(database, f"subject-{number:02}")
        database.scrub(thorough=True)
    found = re.findall(rb"subject-(\d\d)", (tmp_path / "belated.db").read_bytes())
    assert set(map(int, found)) == set(range(60, 100))
