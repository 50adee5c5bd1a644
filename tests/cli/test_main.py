from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from belated.cli.main import app as belated
from belated_sim.cli.main import app as simulator


@pytest.mark.parametrize("app", [belated, simulator])
def test_the_version_is_printed(app):
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"belated {version('belated')}\n")


def test_text_that_the_terminal_cannot_show_is_escaped(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("city,won\nKöln,1\nKÖLN,0\n", encoding="utf-8")
    flags = ["--arm", "city", "--reward", "won", "--data-dir", str(tmp_path / "data")]
    result = CliRunner(charset="ascii").invoke(belated, ["import", "b", str(path), *flags])
    assert result.exit_code == 0
    assert r"'K\xf6ln' and 'K\xd6LN'" in result.stdout
