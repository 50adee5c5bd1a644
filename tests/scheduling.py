"""Which tests share a process, and in what order they are dealt out."""

import pytest

# Each of these folders shares servers that are slow to start.
SHARING = ("faults", "deploy", "console")
# These go first, so that no process is left with a long one when the others have finished.
LONGEST = (*SHARING, "test_policy_contract", "test_fuzz", "sim", "benchmarks", "worker", "learning")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=lambda item: rank_of(item.path.relative_to(config.rootpath)))


def group_of(item):
    folder = item.path.parent.name
    if folder == "faults":
        is_embedded = "embedded" in item.fixturenames or "[embedded" in item.name
        return "faults-embedded" if is_embedded else "faults-distributed"
    return folder if folder in SHARING else f"{folder}-{item.path.stem}"


def rank_of(path):
    parts = path.with_suffix("").parts
    return next((rank for rank, name in enumerate(LONGEST) if name in parts), len(LONGEST))
