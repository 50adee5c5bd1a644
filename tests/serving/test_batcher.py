import asyncio

from belated.serving.batcher import Batcher


def groups_formed(arrival_turns):
    """Each request arrives after so many turns of the event loop, and must get its own result."""
    groups = []

    def work(items):
        groups.append(len(items))
        return [-item for item in items]

    async def ask(batcher, item, turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        assert await batcher.submit([item]) == [-item]

    async def main():
        batcher = Batcher(work)
        await asyncio.gather(*(ask(batcher, *each) for each in enumerate(arrival_turns)))

    asyncio.run(main())
    return groups


def test_requests_in_consecutive_turns_are_one_piece_of_work():
    assert groups_formed([0, 0, 1, 2, 20]) == [4, 1]


def test_a_steady_stream_does_not_keep_the_first_request_waiting():
    assert max(groups_formed(range(50))) < 10
