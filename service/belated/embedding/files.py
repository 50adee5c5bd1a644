"""Finds a model's files, in a folder or in Hugging Face's cache. Only `fetch` downloads."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from belated.domain.errors import Unavailable
from belated.domain.validation import shorten

# The first that is there is used. A quantised network is over twice as fast, and as good.
_NETWORKS = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx"]
_WEIGHTS = [".data", "_data"]  # after a network's name
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_PACKAGES = ["huggingface_hub", "onnxruntime", "tokenizers"]


class ModelUnavailable(Unavailable):
    """A sentence model cannot be used on this host."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"text.model: '{shorten(name)}' {problem}")


class ModelFiles(NamedTuple):
    network: Path
    tokenizer: Path
    pooling: Path | None
    weights: Path | None  # if the network keeps them in a file of their own


def find(name: str) -> ModelFiles:
    if not all(map(find_spec, _PACKAGES)):
        raise ModelUnavailable(name, "needs an extra. Run: pip install 'belated[text]'")
    network = next(filter(None, (_local(name, file) for file in _NETWORKS)), None)
    if network and (tokenizer := _local(name, _TOKENIZER)):
        weights = next(filter(Path.is_file, (Path(f"{network}{end}") for end in _WEIGHTS)), None)
        return ModelFiles(network, tokenizer, _local(name, _POOLING), weights)
    if _is_folder(name):
        raise ModelUnavailable(name, f"must be a folder with {_TOKENIZER} and model.onnx")
    raise ModelUnavailable(name, f"is not on this host. Run: belated fetch-models {shorten(name)}")


def fetch(name: str) -> ModelFiles:
    """Downloads a model that is not here. One that is here stays as the snapshots know it."""
    try:
        return find(name)
    except ModelUnavailable:
        if _is_folder(name) or not all(map(find_spec, _PACKAGES)):
            raise
    from huggingface_hub import hf_hub_download

    try:
        # The tokenizer's folder is named after the commit, which the other files must share.
        revision = Path(hf_hub_download(name, _TOKENIZER)).parent.name
        _download_if_there(name, _POOLING, revision)
        for network in _NETWORKS:
            # The network comes last, because a model counts as here once that file is.
            for suffix in _WEIGHTS:
                _download_if_there(name, network + suffix, revision)
            if _download_if_there(name, network, revision):
                return find(name)
    except Exception as error:  # The hub's client raises those of its HTTP library too.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelUnavailable(name, f"could not be downloaded: {cause}") from None
    raise ModelUnavailable(name, "has no onnx/model.onnx that could be downloaded")


def _download_if_there(name: str, file: str, revision: str) -> bool:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    try:
        hf_hub_download(name, file, revision=revision)
    except EntryNotFoundError as error:
        # A mirror's 404 may lack the hub's error code. The client then wraps it, like an outage.
        answer = error if isinstance(error, HfHubHTTPError) else error.__cause__
        if isinstance(answer, HfHubHTTPError) and answer.response.status_code == 404:
            return False
        raise
    return True


def _is_folder(name: str) -> bool:
    return name.startswith(("/", ".")) or name.count("/") > 1 or Path(name).is_dir()


def _local(name: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    if _is_folder(name):
        return path if (path := Path(name, file)).is_file() else None
    try:
        cached = try_to_load_from_cache(name, file)
    except ValueError:
        raise ModelUnavailable(name, "is neither a folder nor a name such as owner/model") from None
    return Path(cached) if isinstance(cached, str) else None
