import json
import random

import pytest
import vowpalwabbit

STRICT = "--cb_explore_adf --dsjson --strict_parse --quiet -q ::"
ACTIONS = [
    {"_tag": drink, "i": {"constant": 1, "id": drink}, "j": [{"hot": drink == "tea", "_x": 1}]}
    for drink in ("tea", "juice", "milk")
]


def event(event_id, **fields):
    return {
        "_label_cost": -2,
        "_label_probability": 0.1,
        "_labelIndex": 1,
        "Timestamp": "2024-03-01T09:00:00.5000000",
        "EventId": event_id,
        "a": [2, 3, 1],
        "c": {"FromUrl": [{"sky": "grey"}], "_multi": ACTIONS},
        "p": [0.1, 0.7, 0.2],
    } | fields


def test_events_get_the_features_that_the_personalizer_routes_give(store, file):
    slots = [{"_id": "top", "sj": [{"size": 2}]}, {"_id": "side"}]
    outcomes = [
        {"_label_cost": 0, "_id": "top", "_a": [2, 0, 1], "_p": [0.5, 0.25, 0.25]},
        {"_label_cost": -3, "_id": "side", "_a": [0, 1], "_p": [0.6, 0.4]},
    ]
    page = {"EventId": "two", "c": {"_multi": ACTIONS, "_slots": slots}, "_outcomes": outcomes}
    assert store.load("b", file("log.json", event("one"), page)) == {"added": 3, "rewards": 2}
    single, top, side = store.decisions("b")
    assert (single["arm"], single["reward"], single["decided_at"]) == ("juice", 2, 1_709_283_600.5)
    assert single["context"] == {"context": [{"sky": "grey"}]}
    assert single["arms"][0] == {"id": "tea", "features": {"action": [{"hot": True}]}}
    probabilities = {each["arm"]: each["probability"] for each in single["ranking"]}
    assert probabilities == {"juice": 0.1, "milk": 0.7, "tea": 0.2}
    assert (top["arm"], top["context"]) == ("milk", {"slot": [{"size": 2}], "slot_id": "top"})
    assert (side["decision_id"], side["arm"], side["reward"]) == ("two:side", "tea", 3)


def test_an_action_with_no_id_is_known_by_its_features(store, file):
    unnamed = [{"n": {"size": size}} for size in (1, 2, 3)]
    moved = {"c": {"_multi": unnamed[1:] + unnamed[:1]}, "_labelIndex": 0, "a": [1, 2, 3]}
    store.load("b", file("log.json", event("1", c={"_multi": unnamed}), event("2", **moved)))
    first, second = store.decisions("b")
    assert first["arm"] == second["arm"]


def test_lines_that_hold_no_decision_are_skipped_and_faulty_ones_reported(store, file):
    faults = [
        ('{"_label_cost": -1, "a": [', "not valid JSON"),
        (event("1"), "also that of line 5"),
        (event("3", _label_cost="NaN"), "_label_cost"),
        (event("4", _label_probability=1.5), "_label_probability"),
        (event("5", a=[]), "a: "),
        (event("6", _labelIndex=3), "outside the 3 of _multi"),
        (event("7", p=[1]), "1 probabilities for 3"),
        (event("8", pdrop=1), "pdrop"),
        (event("9", Timestamp="soon"), "Timestamp: 'soon'"),
    ]
    path = file(
        "log.json",
        "[1, 2]",
        "",
        {"RewardValue": 1, "EventId": "0"},
        event("0", _skipLearn=True),
        event("1", pdrop=0.5, _label_probability=0.05, _original_label_cost=-9),
        *(line for line, _ in faults),
    )
    assert store.load("b", path) == {"added": 1, "rewards": 1, "skipped": 3, "bad": len(faults)}
    assert all(reason in text for text, (_, reason) in zip(store.bad_rows, faults, strict=True))
    assert "pdrop" in store.notes
    assert "Apprentice" in store.notes
    assert store.decisions("b")[0]["probability"] == 0.1


def test_real_logs_import_with_the_right_counts(store, real_data):
    paths = sorted((real_data / "dsjson").glob("*.json"))
    if not paths:
        pytest.skip("BELATED_TEST_DATA has no dsjson/*.json")
    for path in paths:
        lines = list(map(json.loads, path.read_text().splitlines()))
        costs = [each["_label_cost"] for line in lines for each in line.get("_outcomes", [line])]
        counts = store.load(path.stem, path)
        assert (counts["added"], counts.get("bad")) == (len(costs), None)
        assert [-(each["reward"] or 0) for each in store.decisions(path.stem)] == costs
        assert store.load(path.stem, path) == {"known": len(costs)}
        learner = vowpalwabbit.Workspace(STRICT)
        for line in store.export(path.stem, "dsjson").splitlines():
            learner.learn(line)


def visits(count):
    rng, likes = random.Random(0), {"phone": "a", "laptop": "b"}
    for index in range(count):
        device, arm = rng.choice(list(likes)), rng.choice("ab")
        yield {
            "decided_at": 1e9 + index,
            "context": {"user": {"devices": [device, "tv"]}},
            "arms": ["b", "a"],
            "arm": arm,
            "ranking": [{"arm": each, "probability": 0.5} for each in {"a": "ab", "b": "ba"}[arm]],
            "reward": int(likes[device] == arm),
        }


def test_vowpal_wabbit_learns_from_an_export(store, file):
    store.load("b", file("log.jsonl", *visits(400)))
    lines = store.export("b", "dsjson").splitlines()
    learner = vowpalwabbit.Workspace(STRICT)
    for line in lines:
        learner.learn(line)
    for device, best in (("phone", 0), ("laptop", 1)):
        line = next(line for line in lines if device in line)
        assert learner.predict(line)[best] > 0.9


def test_vowpal_wabbit_parses_whatever_belated_accepts(store, file):
    awkward = {
        "": "empty",
        "_multi": [{"_tag": "x"}],
        "_label_cost": "1",
        "_\x01": "\x00 a|b:c\u2028",
        "nan": "NaN",
        "flags": [True, False, "x", None],
        "matrix": [[1, None], [2**63, 1e300]],
        "huge": -1e300,
        "none": None,
        "nothing": [],
    }
    arms = [{"id": arm, "features": awkward} for arm in ('_"é |:', "b", "c")]
    slate = [{"arm": "c", "probability": 0.3}, {"arm": "b", "probability": 0.5}]
    entry = {"context": awkward, "arms": arms, "arm": "c", "probability": 0.3}
    path = file(
        "log.jsonl",
        entry | {"slots": slate, "rewards": [{"arm": "b", "value": 2}]},
        entry | {"deferred": True},
        {"arm": "alone", "probability": 1},
        {"arm": "of unknown chance"},
    )
    store.load("b", path)
    result = store.run("export", "b", "-", "--format", "dsjson")
    assert "needs a probability and they were imported with none: 1." in result.stderr
    lines = result.stdout.split("\n")[:-1]
    first, second, unseen, _ = map(json.loads, lines)
    assert (first["_label_cost"], len(first["a"]), unseen["_skipLearn"]) == (0, 3, True)
    assert (second["_label_cost"], second["_label_probability"], len(second["a"])) == (-2, 0.5, 2)
    learner = vowpalwabbit.Workspace(STRICT.removesuffix(" -q ::"))
    for line in lines:
        learner.learn(line)
    assert len(learner.predict(lines[0])) == 3


def test_an_export_imports_with_the_same_features(store, file):
    store.load("b", file("log.jsonl", *visits(4)))
    path = file("export.dsjson", store.export("b", "dsjson"))
    assert store.load("b", path) == {"known": 4}
    store.load("copy", path)
    for copy, visit in zip(store.decisions("copy"), visits(4), strict=True):
        assert sorted(copy["context"]["user.devices"]) == visit["context"]["user"]["devices"]
        assert (copy["arm"], copy["reward"] or 0) == (visit["arm"], visit["reward"])
        assert copy["ranking"][1]["probability"] == 0.5


def test_the_words_of_a_text_are_features(store, file):
    offer = {"_text": "hot  drink", "_multi": [{"_tag": "tea", "Menu": {"_text": "green tea"}}]}
    store.load("b", file("log.json", event("1", c=offer, a=[1], p=[1], _labelIndex=0)))
    [decision] = store.decisions("b")
    assert decision["context"] == {"_text": ["hot", "drink"]}
    assert decision["arms"][0]["features"] == {"Menu": {"_text": ["green", "tea"]}}


def test_actions_that_share_a_tag_are_told_apart_wherever_they_stand(store, file):
    actions = [{"_tag": tag, "n": {"size": n}} for n, tag in enumerate(["tea", "tea", "milk"])]
    turned = {"c": {"_multi": actions[1:] + actions[:1]}, "_labelIndex": 0, "a": [1, 2, 3]}
    store.load("b", file("log.json", event("1", c={"_multi": actions}), event("2", **turned)))
    first, second = store.decisions("b")
    ids = {arm["features"]["n"]["size"]: arm["id"] for arm in first["arms"]}
    assert first["arm"] == second["arm"] == ids[1] != ids[0]
    assert ids[2] == "milk"


@pytest.mark.parametrize(("outcomes", "rewards"), [([0], 1), (0, 1), ([{"v": 0}], 1), ([], 0)])
def test_a_bare_number_is_an_outcome(store, file, outcomes, rewards):
    store.load("b", file("log.json", event("1", _label_cost=0, o=outcomes)))
    assert len(store.decisions("b")[0]["rewards"]) == rewards
