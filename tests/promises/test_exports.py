"""A release's exports, imported by today's code."""

import csv
import gzip
import json

import pytest

from tests.commands import run
from tests.promises.releases import EXPORT_FORMATS, EXPORTED, every_release


def shown(file, columns):
    with gzip.open(file, "rt", newline="") as lines:
        rows = [row for row in csv.DictReader(lines) if row["seen"] == "true"]
    for row in rows:
        row.update({column: json.loads(row[column]) for column in ("context", "arm_features")})
        row["context"].pop("(slot)", None)  # how dsjson, which has no slates, says where it was
    return [([row[column] for column in columns], float(row["reward"] or 0)) for row in rows]


@every_release
@pytest.mark.parametrize("name", EXPORTED)
@pytest.mark.parametrize("suffix", EXPORT_FORMATS)
def test_every_arm_shown_comes_back_with_its_reward(release, name, suffix, tmp_path):
    imported = run("import", name, release / f"{name}.{suffix}.gz", "--data-dir", tmp_path)
    assert imported.exit_code == 0, imported.output
    assert run("export", name, tmp_path / "again.csv.gz", "--data-dir", tmp_path).exit_code == 0

    columns = ["decided_at", "arm", "probability", "context", "arm_features"]
    if suffix != "dsjson":  # which has a line for each slot, and no subjects or reward times
        columns += ["decision_id", "slot", "subject", "control", "rewarded_at"]
    expected = shown(release / f"{name}.csv.gz", columns)
    assert len(expected) >= 16
    assert shown(tmp_path / "again.csv.gz", columns) == expected
