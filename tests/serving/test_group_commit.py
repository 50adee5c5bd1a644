import asyncio

import pytest

from belated.domain.errors import Unavailable
from belated.domain.settings import Settings
from belated.serving.group_commit import GroupCommit
from belated.store.state import bandits


def create_all(connection, names):
    if "disk-error" in names:
        bandits.create(connection, "half-written", Settings(), 100)
        connection.exec_driver_sql("SELECT * FROM a_table_that_is_not_there")
    return [(bandits.create(connection, name, Settings(), 100).name, len(names)) for name in names]


def stored(database):
    with database.read() as connection:
        return [bandit.name for bandit in bandits.every(connection)]


def test_concurrent_writes_share_a_commit_and_get_their_own_results(database):
    async def submit_three():
        commit = GroupCommit(database, create_all)
        return await asyncio.gather(*map(commit.submit, "abc"))

    assert asyncio.run(submit_three()) == [("a", 3), ("b", 3), ("c", 3)]
    assert stored(database) == ["a", "b", "c"]


def test_a_failed_commit_acknowledges_nothing_and_the_next_one_works(database):
    async def fail_then_succeed():
        commit = GroupCommit(database, create_all)
        for future in [commit.submit("a"), commit.submit("disk-error")]:
            with pytest.raises(Unavailable):
                await future
        await commit.submit("b")

    asyncio.run(fail_then_succeed())
    assert stored(database) == ["b"]
