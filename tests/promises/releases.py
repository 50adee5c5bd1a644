"""Each release has a folder here with what it promised. Later code is held to all of them."""

import json
import tarfile
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
WITH_A_NETWORK = {"auto", "changed", "lifted", "live"}  # of the recorded bandits
RELEASES = sorted(FOLDER.glob("[0-9]*"))
EXPORTED, EXPORT_FORMATS = ("auto", "shop"), ("csv", "jsonl", "dsjson")

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def stop_gracefully(service):
    service.process.terminate()  # the learner writes its checkpoints as it stops
    assert service.process.wait() == 0


def pack_folder(data_dir, file):
    def portable(member):
        # Named pipes and locks hold nothing, and the service makes them again.
        if member.isfifo() or member.name.endswith(".lock"):
            return None
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(file, "w:xz") as archive:
        archive.add(data_dir, ".", filter=portable)


def unpack_folder(file, data_dir):
    with tarfile.open(file) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(data_dir)


def read_json(file):
    return json.loads(file.read_text())


def write_json(file, content):
    file.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def assert_holds(now, then, where):
    """An answer may have gained fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{where} {key}")
    elif isinstance(then, list):
        for one_now, one_then in zip(now, then, strict=True):
            assert_holds(one_now, one_then, where)
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-12), where
    else:
        assert now == then, where


def assert_estimates_hold(now, then, name):
    """`auto`'s network changed its output at the upgrade, and is near the old one until a refit."""
    assert sorted(now, key=now.get) == sorted(then, key=then.get), name
    tolerance = 0.15 if name in WITH_A_NETWORK else 1e-4
    assert now == pytest.approx(then, abs=tolerance), name
