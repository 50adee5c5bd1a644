"""Models whose files differ from those of the one that is tested, and downloads that fail."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from belated.embedding import files, model
from belated.embedding.files import ModelUnavailable


@pytest.fixture
def folder(sentence_model, tmp_path):
    found = files.find(sentence_model)
    (tmp_path / "model.onnx").symlink_to(found.network)
    (tmp_path / "tokenizer.json").symlink_to(found.tokenizer)
    (tmp_path / "1_Pooling").mkdir()
    return tmp_path


@pytest.fixture
def load(folder, monkeypatch):
    """Loads the real model afresh, with one more file."""

    def load(file, contents):
        (folder / file).write_text(json.dumps(contents))
        monkeypatch.setattr(model, "_loaded", {})
        return model.load(str(folder))

    return load


@pytest.mark.parametrize(("mode", "flag"), [("cls", "cls_token"), ("mean", "mean_tokens")])
def test_both_spellings_of_a_pooling_mode_mean_the_same(load, mode, flag):
    flags = {"pooling_mode_max_tokens": False, f"pooling_mode_{flag}": True}
    old = load("1_Pooling/config.json", flags).embed("a parcel")
    new = load("1_Pooling/config.json", {"pooling_mode": mode}).embed("a parcel")
    assert (old == new).all()


@pytest.mark.parametrize(
    "pooling",
    [
        {"pooling_mode": "lasttoken"},
        {"pooling_mode": ["cls", "mean"]},
        {"pooling_mode_max_tokens": True},
    ],
)
def test_another_pooling_mode_is_refused(load, pooling):
    with pytest.raises(ModelUnavailable, match="pooling"):
        load("1_Pooling/config.json", pooling)


@pytest.mark.parametrize("weights", ["model.onnx.data", "model.onnx_data"])
def test_weights_in_a_file_of_their_own_are_in_the_digest(load, weights):
    assert load(weights, [1]).digest != load(weights, [2]).digest


def fetch_from_a_hub(home, pooling_status, headers):
    """The hub has a tokenizer, a network and its weights. Other answers carry the headers."""

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            is_there = self.path.endswith(
                ("/tokenizer.json", "/onnx/model.onnx", "/onnx/model.onnx_data")
            )
            otherwise = pooling_status if "Pooling" in self.path else 404
            self.send_response(200 if is_there else otherwise)
            etag = hashlib.sha256(self.path.encode()).hexdigest()
            about = {"X-Repo-Commit": "0" * 40, "ETag": etag} if is_there else headers
            for header in (about | {"Content-Length": "0"}).items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(home)}
        script = "from belated.embedding.files import fetch; print(fetch('owner/model').weights)"
        done = python(script, variables)
        hub.shutdown()
    return done


def test_a_file_that_fails_to_download_is_not_taken_for_one_that_does_not_exist(tmp_path):
    done = fetch_from_a_hub(tmp_path, 400, {})
    assert re.search("could not be downloaded: .*Bad request", done.stderr, re.IGNORECASE)


@pytest.mark.parametrize("headers", [{"X-Error-Code": "EntryNotFound"}, {}], ids=["hub", "mirror"])
def test_the_files_that_a_model_has_are_fetched_and_the_others_passed_over(tmp_path, headers):
    assert fetch_from_a_hub(tmp_path, 404, headers).stdout.endswith("/onnx/model.onnx_data\n")


def test_onnx_runtime_keeps_no_device_id_and_no_events_to_upload(folder):
    (home := folder / "home").mkdir()
    script = f"from belated.embedding.model import load; load({str(folder)!r})"
    assert python(script, {"HOME": str(home)}).returncode == 0
    assert not list(home.iterdir())


def python(script, variables):
    """With few other variables, since ONNX Runtime turns its telemetry off when it sees CI's."""
    variables["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=variables, capture_output=True, text=True)
