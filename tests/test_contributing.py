"""The worked example of CONTRIBUTING.md, applied to a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def side(hunk, sign):
    return "".join(line[1:] for line in hunk.splitlines(keepends=True) if line.startswith(sign))


def apply(path, diff):
    text = path.read_text()
    for hunk in diff.split("@@\n"):
        assert text.count(side(hunk, "-")) == 1
        text = text.replace(side(hunk, "-"), side(hunk, "+"))
    path.write_text(text)


def test_the_example_policy_touches_two_files_and_keeps_the_contract(tmp_path):
    shutil.copytree(ROOT / "service", tmp_path / "service")
    page = (ROOT / "CONTRIBUTING.md").read_text()
    diffs = re.findall(r"```diff\n--- (\S+)\n(.*?)```", page, re.DOTALL)
    assert len(diffs) == 2
    for path, diff in diffs:
        apply(tmp_path / path, diff)

    [command] = re.findall(r"`(pytest \S+ -k \w+)`", page)
    paths = [str(tmp_path / "service"), *sys.path]
    result = subprocess.run(
        [sys.executable, "-m", *command.split(), "-p", "no:cacheprovider"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr  # 5 if no test was selected
