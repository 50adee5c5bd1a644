import json
import subprocess
import sys

SCRIPT = """
import logging, structlog
from belated.process import logs
from belated.config import Config
logs.set_up(Config(), "test")
feature = "".join(["pri", "vate"])
for log in (structlog.get_logger("belated"), logging.getLogger("uvicorn.error")):
    try:
        {}[feature]
    except KeyError:
        log.exception("failed")
"""


def test_an_exception_is_logged_with_its_type_and_stack_but_not_what_it_quotes():
    logged = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True).stderr
    records = [json.loads(line) for line in logged.splitlines()]
    assert [(each["error"], len(each["stack"])) for each in records] == [("KeyError", 1)] * 2
    assert "private" not in logged
