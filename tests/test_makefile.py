"""What `make` would do to `.venv`, in a folder that has only the Makefile."""

import shutil
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "clone"
    folder.mkdir()
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def installed(clone):
    venv.create(clone / ".venv", symlinks=True)
    (clone / ".venv/.installed").touch()
    return clone


def plan(folder, target):
    return subprocess.check_output(["make", "--dry-run", target], cwd=folder, text=True)


def test_the_demo_leaves_out_the_developers_tools(clone):
    assert "'.[demo]'" in plan(clone, "demo")
    assert "'.[dev]'" not in plan(clone, "demo")
    assert "'.[dev]'" in plan(clone, "test")


def test_a_venv_that_works_is_left_alone(installed):
    for target in ("demo", "test"):
        assert "-m venv" not in plan(installed, target)
        assert "pip install" not in plan(installed, target)


@pytest.mark.parametrize("damage", ["moved", "Python removed", "Python upgraded"])
def test_a_broken_venv_is_made_again(installed, damage):
    if damage == "moved":
        installed = installed.rename(installed.with_name("elsewhere"))
    elif damage == "Python removed":
        (installed / ".venv/bin/python").unlink()
    else:
        [packages] = installed.glob(".venv/lib/python3.*")
        packages.rename(packages.with_name("python3.9"))
    for target in ("demo", "test"):
        assert "-m venv" in plan(installed, target)
        assert "pip install" in plan(installed, target)


def test_an_unsupported_python_is_named_before_anything_is_removed(installed):
    command = ["make", "venv", "PYTHON=false"]
    result = subprocess.run(command, cwd=installed, capture_output=True, text=True, check=False)
    assert "needs Python 3.11" in result.stderr
    assert (installed / ".venv/.installed").exists()
