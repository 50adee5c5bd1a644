"""The same write is sent to two workers at once."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.load import PAYS, Visit
from tests.faults.audit import under_load

ROUNDS = 30


def race(clients, path, bodies):
    with ThreadPoolExecutor(len(clients)) as pool:
        return list(
            pool.map(lambda client, body: client.http.post(path, json=body), clients, bodies)
        )


def test_the_same_decision_and_the_same_reward_race(cluster):
    with under_load(cluster) as load:
        clients = [cluster.client_of(worker) for worker in cluster.api_processes()]
        for bandit in load.bandits * ROUNDS:
            request = load.new_request(bandit)
            first, second = race(clients, "/decide", [request, request])
            answer = first.raise_for_status().json()
            assert second.json() == answer

            report = {"decision_id": request["decision_id"], "reward": PAYS[answer["arm"]]}
            receipts = race(clients, "/reward", [report, report])
            assert sorted(each.json()["status"] for each in receipts) == ["duplicate", "recorded"]
            load.visits.append(Visit(bandit, answer, report["reward"]))


def test_two_bandits_race_for_one_decision_id(cluster):
    with under_load(cluster) as load:
        clients = [cluster.client_of(worker) for worker in cluster.api_processes()]
        for _ in range(ROUNDS):
            request = load.new_request(load.bandits[0])
            rivals = [request | {"bandit": bandit} for bandit in load.bandits]
            statuses = [each.status_code for each in race(clients, "/decide", rivals)]
            assert sorted(statuses) == [200, 409]
            load.visits.append(load.visit(clients[0], rivals[statuses.index(200)]))
