"""A LoRA run's adapters: which layers get one, what they are added to, and their form for PEFT."""

import concurrent.futures
import hashlib
import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from d2t_jax.errors import UserError, require, unknown
from d2t_jax.models import hub
from d2t_jax.models.encoder_decoder import EncoderDecoderConfig
from d2t_jax.models.registry import ModelConfig
from d2t_jax.models.settings import ModelSettings
from d2t_jax.nn.lora import Lora, linear_layers
from d2t_jax.nn.weights import Weights
from d2t_jax.systems.run_folder import RunFolder
from d2t_jax.systems.saved_model import SavedModel

_KEPT_BASE = "base.safetensors"


def choose_adapters(settings: ModelSettings, model_config: ModelConfig) -> Lora | None:
    """Returns None if the run trains the model's own weights. Stored runs depend on this choice."""
    if not (rank := settings.lora_rank):
        return None
    frozen = model_config.encoder_weights() if settings.freeze_encoder else set()
    linear = linear_layers(model_config.graphdef())
    names = {path: path.rpartition(".")[2] for path in linear if f"{path}.kernel" not in frozen}
    require(
        bool(names),
        f"This {model_config.family!r} model has no linear layer for LoRA to adapt. Leave out "
        "model.lora_rank.",
    )
    targets = settings.lora_targets or tuple(names.values())
    for target in targets:
        if target not in names.values():
            raise unknown("layer in model.lora_targets", target, set(names.values()))
    layers = {path: linear[path] for path, name in names.items() if name in targets}
    full_rank = max(map(min, layers.values()))
    require(
        rank <= full_rank,
        f"model.lora_rank is {rank}, but this model's layers have rank {full_rank} at most. Lower "
        "it, or leave it out to train all weights.",
    )
    return Lora(layers, rank, settings.lora_alpha or rank)


def describe_base(name: str, weights: Weights) -> dict[str, str]:
    """What a LoRA run stores in place of the weights that it does not train."""
    folder = Path(name).expanduser()
    return {"name": str(folder.resolve()) if folder.is_dir() else name, "sha256": digest(weights)}


def keep_base(run: RunFolder, name: str, weights: Weights) -> None:
    """Copies a base that is a run, since further training replaces that run's best checkpoint."""
    if RunFolder(name).exists():
        arrays = {path: np.ascontiguousarray(weight) for path, weight in weights.items()}
        (run.path / _KEPT_BASE).write_bytes(safetensors.numpy.save(arrays))


def kept_base(run: RunFolder, sha256: str) -> Weights | None:
    """The copy that `keep_base` made, unless it is missing or damaged."""
    if not (path := run.path / _KEPT_BASE).exists():
        return None
    try:
        weights = safetensors.numpy.load(path.read_bytes())
    except safetensors.SafetensorError:
        return None
    return weights if digest(weights) == sha256 else None


def digest(weights: Weights) -> str:
    """Depends on every bit of every weight, and not on the files that they were read from."""

    def of_one(name: str) -> bytes:
        return hashlib.sha256(np.ascontiguousarray(weights[name], "<f4").data).digest()

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        return hashlib.sha256(b"".join(threads.map(of_one, sorted(weights)))).hexdigest()


def write_peft(saved: SavedModel, model_config: ModelConfig, folder: Path) -> None:
    """Writes the adapters of a run's best checkpoint."""
    lora, manifest = choose_adapters(saved.config.model, model_config), saved.manifest
    if not (lora and manifest and manifest.base):
        raise UserError(
            f"{saved.folder.path} is no run with model.lora_rank, so it has no adapter. Use "
            "--format=hf."
        )
    if RunFolder(base := manifest.base["name"]).exists():
        raise UserError(
            f"This run's base is the run {base}, which PEFT cannot load. Use --format=hf, or train "
            "the adapter on an hf export of that run."
        )
    weights = saved.folder.best_weights(lora.shapes)
    modules = {x: model_config.hub_name(f"{x}.kernel").removesuffix(".weight") for x in lora.layers}
    tensors = {
        f"base_model.model.{module}.lora_{side}.weight": np.ascontiguousarray(
            weights[f"{path}.lora_{side.lower()}"].T
        )
        for path, module in modules.items()
        for side in "AB"
    }
    hub.save_tensors(folder / "adapter_model.safetensors", tensors)
    has_encoder = isinstance(model_config, EncoderDecoderConfig)
    stored = {
        "peft_type": "LORA",
        "task_type": "SEQ_2_SEQ_LM" if has_encoder else "CAUSAL_LM",
        "base_model_name_or_path": base,
        "revision": manifest.model_revision,
        "r": lora.rank,
        "lora_alpha": lora.alpha,
        "lora_dropout": 0.0,
        "target_modules": sorted(modules.values()),
    }
    (folder / "adapter_config.json").write_text(json.dumps(stored, indent=2) + "\n")
