import subprocess

import pytest

from belated.store.db.backup import DRAFT_PREFIX
from tests import commands
from tests.service import BELATED, InProcessService, Service


@pytest.mark.parametrize("command", ["status", "pause"])
def test_an_unknown_bandit_is_named_with_the_store_that_was_searched(service, command):
    arguments = [BELATED, command, "mistyped", "--data-dir", service.data_dir]
    result = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert f"'mistyped' in --data-dir {service.data_dir}" in result.stderr


def open_to_others(path):
    """The files with something in them that another user could reach and read."""
    if path.is_dir():
        children = path.iterdir() if path.stat().st_mode & 0o011 else ()
        return [name for child in children for name in open_to_others(child)]
    return [path.name] if path.stat().st_mode & 0o044 and path.stat().st_size else []


@pytest.mark.parametrize("data_dir", ["new", "."])
def test_only_the_owner_can_read_what_is_written(tmp_path, monkeypatch, data_dir):
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o755)
    (tmp_path / "mine.csv").write_text("offer,paid\na,1\nb,a secret\n")
    (tmp_path / "mine.csv").chmod(0o644)
    for words in (
        f"import b mine.csv --arm offer --reward paid --bad-rows bad.txt --data-dir {data_dir}",
        f"export b log.csv --data-dir {data_dir}",
        f"backup copy.db --data-dir {data_dir}",
        "restore copy.db --data-dir restored",
    ):
        assert commands.run(*words.split()).exit_code == 0
    with InProcessService(tmp_path / data_dir) as service:
        service.train("b", {"a": 1, "b": 0}, count=5)
        service.sync("b")
        assert open_to_others(tmp_path) == ["mine.csv"]


def test_a_folder_that_everyone_could_read_is_closed_but_a_group_is_left_in(tmp_path):
    with InProcessService(tmp_path, no_learner=True) as service:
        service.put("b")
    for before, after in [(0o755, 0o700), (0o750, 0o750)]:
        paths = [tmp_path, tmp_path / "belated.db", tmp_path / "snapshots"]
        paths[-1].mkdir(exist_ok=True)
        for path in paths:
            path.chmod(before)
        commands.run("status", "--data-dir", tmp_path)
        assert {path.stat().st_mode & 0o777 for path in paths} == {after}


def test_a_start_removes_the_copy_that_a_killed_backup_left(tmp_path):
    (draft := tmp_path / f"{DRAFT_PREFIX}1").mkdir()
    (draft / "belated.db").write_text("a subject who is later erased")
    with Service(tmp_path, no_learner=True):
        assert not draft.exists()
