import signal

import pytest
from typer.testing import CliRunner

from belated_sim.cli.main import app


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    """Runs `belated-sim` in the test's own process, which spares it seconds of imports."""
    monkeypatch.chdir(tmp_path)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    yield lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    signal.signal(signal.SIGTERM, on_sigterm)


@pytest.fixture
def belated_sim(attempt):
    """Runs a command that must succeed, and gives what it printed."""

    def run(*words):
        result = attempt(*words)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def mushrooms(tmp_path):
    """A folder of made-up mushrooms, whose first attribute gives the class away."""
    rows = [f"{kind},{kind}," + ",".join("x" * 21) for kind in "ep" * 100]
    (tmp_path / "agaricus-lepiota.data").write_text("\n".join(rows))
    return tmp_path
