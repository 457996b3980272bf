"""Finds a model's files, on the hub or in a folder, and converts its tensors to and from ours."""

import dataclasses
import functools
import importlib
import json
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 that some models are stored in.
import numpy as np
import safetensors.numpy
import tokenizers

from d2t_jax.errors import UserError, require
from d2t_jax.nn.weights import Weights

_SMALL_FILES = [
    "chat_template.jinja",
    "config.json",
    "d2t.json",
    "generation_config.json",
    "guard.json",
    "merges.txt",
    "prompt.json",
    "spiece.model",
    "spm.model",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
    "vocab.txt",
]
_SAFETENSORS, _PICKLE = "model.safetensors", "pytorch_model.bin"

Readers = dict[str, Callable[[], np.ndarray]]
"""For each tensor's name, a function that reads the tensor in float32."""


class HubModel(NamedTuple):
    """A model as transformers stores it."""

    config: dict[str, Any]
    tensors: dict[str, np.ndarray]
    generation: dict[str, Any]
    """The tokens that start and end a text, as generation_config.json names them."""


class _Fields(dict[str, Any]):
    """The content of a model's JSON file, in which a missing key is the user's to mend."""

    name: str

    def __missing__(self, key: str) -> Any:
        raise UserError(f"The model's {self.name} lacks {key!r}.")


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    folder: Path
    revision: str | None
    """The hub's commit, or None for a local folder."""

    def json(self, name: str) -> dict[str, Any]:
        try:
            fields = _Fields(json.loads((self.folder / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"Cannot read the model's {name} in {self.folder}: {error}") from error
        fields.name = name
        return fields


def locate(name: str, revision: str | None = None, weights: bool = True) -> ModelFiles:
    """A folder as it is, or a hub model, downloaded once."""
    if (folder := Path(name).expanduser()).is_dir():
        return ModelFiles(folder, None)
    if (
        name.startswith(("/", ".", "~"))
        or name.count("/") > 1
        or (folder.parent.name and folder.parent.is_dir())
    ):
        raise UserError(f"There is no folder {name}. Give a run, an export or a hub id.")
    if not weights:
        return _download(name, revision, _SMALL_FILES)
    files = _download(name, revision, _SMALL_FILES + _patterns(_SAFETENSORS))
    if _shards(files, _SAFETENSORS):
        return files
    return _download(name, files.revision, _patterns(_PICKLE))


def _download(name: str, revision: str | None, patterns: list[str]) -> ModelFiles:
    """Takes the cache's copy if the hub does not answer, or refuses."""
    import httpx2
    from huggingface_hub import errors, snapshot_download

    try:
        snapshot = _fetch(name, revision, patterns)
    except errors.HFValidationError as error:
        raise _unknown_model(name, revision) from error
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError) as error:
        try:
            cached = snapshot_download(
                name, revision=revision, allow_patterns=patterns, local_files_only=True
            )
        except errors.LocalEntryNotFoundError:
            if isinstance(error, errors.HfHubHTTPError) and error.response.is_client_error:
                raise _unknown_model(name, revision) from error
            raise UserError(
                f"Cannot get {name!r} from the Hugging Face hub, and it is not in the cache. Check "
                "the name, the network and any proxy, run `prepare` on a machine that has a "
                "network, or give a local folder."
            ) from error
        snapshot = Path(cached)
    return ModelFiles(snapshot, snapshot.name)


def _fetch(name: str, revision: str | None, patterns: list[str]) -> Path:
    """Downloads file by file, as transformers does. Not every mirror serves a repository's tree."""
    from huggingface_hub import HfApi, constants, hf_hub_download, utils

    if not sys.stderr.isatty():
        utils.disable_progress_bars()
    info = HfApi().model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    snapshot = Path(hf_hub_download(name, "config.json", revision=revision)).parent
    files = [file.rfilename for file in info.siblings or ()]
    for file in utils.filter_repo_objects(files, allow_patterns=patterns):
        hf_hub_download(name, file, revision=snapshot.name)
    return snapshot


def _unknown_model(name: str, revision: str | None) -> UserError:
    return UserError(
        f"{name!r} is neither a folder nor a model that the hub gives us"
        f"{f' at revision {revision!r}' if revision else ''}. Check the name, which looks like "
        "google-t5/t5-small, and for a private model set HF_TOKEN."
    )


def _patterns(whole: str) -> list[str]:
    return [whole, f"{whole}.index.json", whole.replace(".", "-*.")]


def _shards(files: ModelFiles, whole: str) -> list[Path]:
    """The file of this name, or else those that its index lists, or else none."""
    if (files.folder / whole).exists():
        return [files.folder / whole]
    if not (files.folder / (index := f"{whole}.index.json")).exists():
        return []
    shards = files.json(index).get("weight_map")
    if not isinstance(shards, dict):
        raise UserError(f"The model's {index} in {files.folder} lacks its weight_map.")
    return [files.folder / name for name in sorted(set(shards.values()))]


class Tensors(Mapping[str, np.ndarray]):
    """A model's weights, whole or sharded, read in float32 one at a time."""

    def __init__(self, files: ModelFiles) -> None:
        shards = [_open_safetensors(path) for path in _shards(files, _SAFETENSORS)]
        shards = shards or [_open_pickle(path) for path in _shards(files, _PICKLE)]
        require(
            bool(shards),
            f"{files.folder} has no {_SAFETENSORS} and no {_PICKLE}. If the weights are in "
            "another format, save them again with transformers' save_pretrained.",
        )
        self._readers = {key: read for shard in shards for key, read in shard.items()}

    def __getitem__(self, key: str) -> np.ndarray:
        return self._readers[key]()

    def __contains__(self, key: object) -> bool:
        return key in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)


def _open_safetensors(path: Path) -> Readers:
    def read(key: str) -> np.ndarray:
        # Opened anew each time, as a mapped file that stayed open would count as our memory.
        with safetensors.safe_open(path, "numpy") as shard:
            return shard.get_tensor(key).astype(np.float32, copy=False)

    try:
        keys = safetensors.safe_open(path, "numpy").keys()
    except (OSError, safetensors.SafetensorError) as error:
        raise UserError(f"The weights in {path.parent} are damaged: {error}") from error
    return {key: functools.partial(read, key) for key in keys}


def _open_pickle(path: Path) -> Readers:
    def read(tensor: Any) -> np.ndarray:
        return np.array(tensor.detach().float().numpy(), order="C")

    torch = _pytorch_for(path)
    try:
        # Only files saved since PyTorch 1.6 can be mapped.
        stored = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        tensors = {key: value for key, value in stored.items() if torch.is_tensor(value)}
    except Exception as error:  # A pickle that is cut or forged fails in any number of ways.
        raise UserError(
            f"{path} is missing or damaged, or holds more than weights, which is unsafe to load "
            f"({type(error).__name__}). Download it again, or choose a model with safetensors."
        ) from error
    return {key: functools.partial(read, tensor) for key, tensor in tensors.items()}


def _pytorch_for(path: Path) -> Any:
    """PyTorch is no dependency of ours. Before 2.6, `weights_only` could be made to run code."""
    lacking = (
        f"The model in {path.parent} has no safetensors, and its {path.name} takes PyTorch 2.6 or "
        "later to read. Install it with: pip install 'torch>=2.6'"
    )
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        raise UserError(lacking) from error
    require(torch.__version__ >= (2, 6), lacking)
    return torch


def read_weights(
    shapes: Weights, tensors: Mapping[str, np.ndarray], hub_name: Callable[[str], str]
) -> Weights:
    """Reads the weights that `shapes` lists. `hub_name` gives each one's name in `tensors`."""
    weights = {}
    for name, expected in shapes.items():
        theirs = hub_name(name)
        require(theirs in tensors, f"The model's weights lack {theirs}.")
        weights[name] = _transposed(name, tensors[theirs])
        require(
            weights[name].shape == expected.shape,
            f"The model's {theirs} does not have the size that its config.json gives.",
        )
    return weights


def write_weights(weights: Weights, hub_name: Callable[[str], str]) -> dict[str, np.ndarray]:
    return {hub_name(name): _transposed(name, np.asarray(x)) for name, x in weights.items()}


def save_tensors(path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    """Writes a safetensors file with the mode of any other new file. The library gives it 0600."""
    path.touch()
    mode = path.stat().st_mode
    safetensors.numpy.save_file(dict(tensors), path, metadata={"format": "pt"})
    path.chmod(mode)


def table_rows(tokens: int) -> int:
    """Room for `tokens`, in rows that divide evenly over tiles and devices."""
    return -(-tokens // 128) * 128


def _transposed(name: str, tensor: np.ndarray) -> np.ndarray:
    """PyTorch stores a linear map as [outputs, inputs]."""
    return np.ascontiguousarray(tensor.T) if name.endswith(".kernel") else tensor


def read_tokenizer(files: ModelFiles, vocabulary: int) -> tokenizers.Tokenizer:
    """Reads the model's own tokenizer as it is, except that it neither cuts nor pads."""
    require(
        any((files.folder / n).exists() for n in ("tokenizer.json", "vocab.txt", "vocab.json")),
        f"{files.folder} has no tokenizer. Add the model's tokenizer.json.",
    )
    try:
        if (path := files.folder / "tokenizer.json").exists():
            tokenizer = tokenizers.Tokenizer.from_file(str(path))
        else:
            import transformers

            tokenizer = transformers.AutoTokenizer.from_pretrained(
                files.folder, trust_remote_code=False
            ).backend_tokenizer
    except Exception as error:  # The library raises nothing narrower.
        raise UserError(f"Cannot read the tokenizer in {files.folder}: {error}") from error
    require(
        tokenizer.get_vocab_size() <= vocabulary,
        f"The tokenizer in {files.folder} has more tokens than the weights. Add the model's own.",
    )
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
