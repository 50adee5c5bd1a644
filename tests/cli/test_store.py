import subprocess

import pytest

from tests.service import BELATED


@pytest.mark.parametrize("command", ["status", "pause"])
def test_an_unknown_bandit_is_named_with_the_store_that_was_searched(service, command):
    arguments = [BELATED, command, "mistyped", "--data-dir", service.data_dir]
    result = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert f"'mistyped' in --data-dir {service.data_dir}" in result.stderr
