import csv

import pytest


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def verdicts(output):
    return sum(map(output.count, ["│ holds", "│ does not hold", "│ too close to call"]))


@pytest.mark.slow
def test_the_nonparametric_paper_is_redrawn_and_a_stopped_run_resumes(belated_sim, tmp_path):
    command = ["reproduce", "nonparametric", "--quick", "--rounds", 100, "--replications", 2]
    first = belated_sim(*command)
    assert verdicts(first) == 8 + 4 + 8
    assert len(rows(tmp_path / "results/nonparametric.csv")) == 8 * 3
    assert (tmp_path / "results/nonparametric-1.png").read_bytes().startswith(b"\x89PNG")

    lost, *kept = sorted((tmp_path / "results/trials").iterdir())
    lost.unlink()
    written = [path.stat().st_mtime_ns for path in kept]
    assert belated_sim(*command, "--jobs", 1) == first
    assert [path.stat().st_mtime_ns for path in kept] == written


@pytest.mark.slow
def test_the_neural_paper_is_redrawn(belated_sim, real_data, tmp_path):
    sizes = ["--rounds", 10, "--preset-rounds", 10, "--replications", 2, "--jobs", 1]
    output = belated_sim("reproduce", "neural", *sizes, "--offline", "--data-dir", real_data)
    assert verdicts(output) == 2 * 2 * 6
    assert len(rows(tmp_path / "results/neural.csv")) == 2 * 2 * (6 + 3)
    assert len(list((tmp_path / "results").glob("neural-*.png"))) == 2
