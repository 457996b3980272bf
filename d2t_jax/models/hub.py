"""Finds a model's files, on the hub or in a folder, and converts its tensors to and from ours."""

import dataclasses
import functools
import importlib
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 that some models are stored in.
import numpy as np
import safetensors.numpy
import tokenizers

from d2t_jax.errors import UserError, require
from d2t_jax.nn.weights import Weights

if TYPE_CHECKING:
    from d2t_jax.models.downloads import Snapshot

_ADAPTER = "adapter_config.json"
_SMALL_FILES = [
    "config.json",
    _ADAPTER,
    "chat_template.jinja",
    "d2t.json",
    "generation_config.json",
    "guard.json",
    "learned_tokens.json",
    "merges.txt",
    "plugins.json",
    "prompt.json",
    "spiece.model",
    "spm.model",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
    "vocab.txt",
]
_SAFETENSORS, _PICKLE = "model.safetensors", "pytorch_model.bin"
# The checker's thresholds were set for these weights, so a new upload must not change its verdicts.
_PINNED = {"cross-encoder/nli-MiniLM2-L6-H768": "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"}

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


def locate(
    name: str,
    revision: str | None = None,
    weights: bool = True,
    *,
    check: Callable[[ModelFiles], object] = lambda _: None,
    ignore_adapter: bool = False,
) -> ModelFiles:
    """A folder as it is, or a hub model, downloaded once.

    Before any weights are downloaded, `check` may refuse the model by its other files.
    """
    if (folder := Path(name).expanduser()).is_dir():
        files, snapshot = ModelFiles(folder, None), None
    elif cached := _cached_commit(name, revision or _PINNED.get(name)):
        files, snapshot = cached, None
    else:
        snapshot = _snapshot(name, revision or _PINNED.get(name))
        files = ModelFiles(snapshot.folder, snapshot.folder.name)
    if (files.folder / _ADAPTER).exists() and not ignore_adapter:
        raise _adapter_error(name, files)
    if snapshot and weights and not _has_weights(files):
        if snapshot.failure:
            raise snapshot.failure
        check(files)
        _download_weights(snapshot, files)
    return files


def _cached_commit(name: str, revision: str | None) -> ModelFiles | None:
    """A commit never changes, so the hub need not be asked about one that is in the cache."""
    if name not in _PINNED or revision != _PINNED[name]:
        return None
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, "tokenizer.json", revision=revision)
    files = ModelFiles(Path(found).parent, revision) if isinstance(found, str) else None
    return (
        files if files and (files.folder / "config.json").exists() and _has_weights(files) else None
    )


def _snapshot(name: str, revision: str | None) -> "Snapshot":
    from d2t_jax.models.downloads import Snapshot  # The hub's client is slow to import.

    parent = Path(name).parent
    if name.startswith(("/", ".", "~")) or name.count("/") > 1 or (parent.name and parent.is_dir()):
        raise UserError(f"There is no folder {name}. Give a run, an export or a hub id.")
    return Snapshot.open(name, revision, _SMALL_FILES)


def _adapter_error(name: str, files: ModelFiles) -> UserError:
    if not (files.folder / "config.json").exists():
        return UserError(
            f"{name} holds a PEFT adapter, and no whole model. Give the run that it came from, or "
            "merge it into its base model with PEFT's merge_and_unload."
        )
    # Nothing in the files says whether the adapter has been merged into the weights.
    return UserError(
        f"{name} holds a PEFT adapter beside its model. To use the adapter, save the model that "
        "PEFT's merge_and_unload gives. If the weights include it already, or you do not want it, "
        f"give a copy of the model's folder without {_ADAPTER}."
    )


def _download_weights(snapshot: "Snapshot", files: ModelFiles) -> None:
    offered = [x for x in (_SAFETENSORS, _PICKLE) if {x, _index(x)} & set(snapshot.listed)]
    require(
        bool(offered), f"{snapshot.name} has no {_SAFETENSORS} and no {_PICKLE}. Choose another."
    )
    if (whole := offered[0]) == _PICKLE:
        _pytorch_for(Path(snapshot.name, whole))
    snapshot.download([whole, _index(whole)])
    snapshot.download([shard.name for shard in _shards(files, whole)])


def _index(whole: str) -> str:
    return f"{whole}.index.json"


def _has_weights(files: ModelFiles) -> bool:
    shards = _shards(files, _SAFETENSORS) or _shards(files, _PICKLE)
    return bool(shards) and all(shard.exists() for shard in shards)


def _shards(files: ModelFiles, whole: str) -> list[Path]:
    """The file of this name, or else those that its index lists, or else none."""
    if (files.folder / whole).exists():
        return [files.folder / whole]
    if not (files.folder / (index := _index(whole))).exists():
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
        raise UserError(
            f"The weights in {path.parent} are damaged: {error}. Delete {path.resolve()}, and "
            "download or copy the model again."
        ) from error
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


def deviations(stored: Mapping[str, Any], assumed: Mapping[str, Any]) -> list[str]:
    """The keys of a config.json, as "key=value", whose values are not those that we assume."""
    return [
        f"{key}={stored[key]!r}"
        for key, value in assumed.items()
        if stored.get(key) not in (value, None)
    ]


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
