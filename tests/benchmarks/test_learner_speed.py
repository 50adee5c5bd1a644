from benchmarks import learner
from benchmarks.soak_traffic import Traffic


def last_row(table):
    return {each.header: float(list(each.cells)[-1].replace(",", "")) for each in table.columns}


def test_catching_up_is_timed_until_everything_is_learned(service):
    row = last_row(learner.catching_up(service, decisions=2000))
    stats = service.stats("busy-page")
    assert (stats["decisions"], stats["lag"]) == (row["Decisions"], 0)
    assert stats["rewarded_decisions"] == row["Rewards"] > 0


def test_keeping_up_reports_a_bandit_that_is_not_learned(service):
    service.put("bandit-1")
    service.call("POST", "/bandits/bandit-1/pause")
    row = last_row(learner.keeping_up(service, Traffic(1), rate=1000, seconds=0.4))
    assert row["Lag, rows"] >= service.stats("bandit-1")["decisions"] > 0
    service.api.delete_bandit("bandit-1")
