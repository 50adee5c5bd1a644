import csv
import gzip

import numpy as np


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def verdicts(output):
    return sum(map(output.count, ["│ holds", "│ does not hold", "│ too close to call"]))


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


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


def test_the_neural_paper_is_redrawn(belated_sim, mushrooms, tmp_path):
    # Tiny digits, since the time goes with the pixels. Other tests read the real files.
    images = np.random.default_rng(0).integers(256, size=(30, 2, 2))
    write_idx(mushrooms / "train-images-idx3-ubyte.gz", images)
    write_idx(mushrooms / "train-labels-idx1-ubyte.gz", np.arange(30) % 3)
    sizes = ["--rounds", 10, "--preset-rounds", 10, "--replications", 2, "--jobs", 1]
    output = belated_sim("reproduce", "neural", *sizes, "--offline", "--data-dir", mushrooms)
    assert verdicts(output) == 2 * 2 * 6
    assert len(rows(tmp_path / "results/neural.csv")) == 2 * 2 * (6 + 3)
    assert len(list((tmp_path / "results").glob("neural-*.png"))) == 2
