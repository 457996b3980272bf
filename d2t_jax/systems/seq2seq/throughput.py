"""What `d2t benchmark` runs of a sequence-to-sequence model, and the work that it counts."""

from collections.abc import Sequence

from d2t_jax.data import splits
from d2t_jax.data.records import Record
from d2t_jax.inputs.batches import Batch
from d2t_jax.models.registry import ModelConfig
from d2t_jax.systems.saved_model import SavedModel
from d2t_jax.systems.seq2seq import Seq2SeqRecipe
from d2t_jax.systems.seq2seq.augmenting import augment
from d2t_jax.systems.seq2seq.system import Model, Seq2Seq, load_model
from d2t_jax.systems.seq2seq.task import Seq2SeqTask
from d2t_jax.training.meter import Decoded, Meter, Stage, Work


def training_stage(recipe: Seq2SeqRecipe, model_name: str | None) -> Stage:
    config = recipe.config
    records = splits.open_training_data(config.data, with_test=False).train
    if model_name:
        model = load_model(model_name)
        model_config, codec, weights = model.model_config, model.codec, lambda: model.weights
    else:
        model_config, codec, weights, _ = recipe.initial_checkpoint(records)
    copies = augment(config, records, codec).copies
    task = Seq2SeqTask(config, model_config, codec, records, copies=copies)
    flops_per_token = {"source_tokens": 0, "target_tokens": 0}
    for name, side, size in _multiplied_weights(model_config):
        flops_per_token[side] += 2 * size * _products(name, task.is_frozen(name))

    def count(batch: Batch) -> Work:
        counts = batch.counts()
        tokens = sum(counts[side] for side in flops_per_token)
        flops = sum(counts[side] * each for side, each in flops_per_token.items())
        return Work(counts["examples"], tokens, counts["positions"], flops)

    return Stage("", task, weights, count)


def time_generation(
    recipe: Seq2SeqRecipe, saved: SavedModel | None, records: Sequence[Record], meter: Meter
) -> Decoded:
    if saved:
        model = Model.load(saved)
    else:
        config = recipe.config
        model_config, codec, weights, _ = recipe.initial_checkpoint(
            splits.open_training_data(config.data, with_test=False).train
        )
        model = Model(model_config, weights(), codec, config.decode, config.model.label)
    system = Seq2Seq(model)
    with meter.timing():
        texts = system.generate(records)
        meter.compile_seconds += system.engine.compile_seconds
    read = sum(model.codec.example(x, with_targets=False).source_length for x in records)
    written = sum(map(model.codec.tokenizer.count, texts))
    counts = {"source_tokens": read, "target_tokens": written * model.decode.beams}
    flops = sum(
        2 * size * counts[side] for _, side, size in _multiplied_weights(model.model_config)
    )
    figures = {
        "tokens_per_second": round(written / meter.seconds, 1),
        "padding_share": round(1 - read / system.engine.encoded_positions, 3),
    }
    return Decoded(texts, figures | meter.figures(flops, model.decode.precision))


def _multiplied_weights(model_config: ModelConfig) -> list[tuple[str, str, int]]:
    """Each matrix, the tokens that pass through it, and its size."""
    head = "embedding" if getattr(model_config, "tied_head", True) else "untied_head"
    on_source = ("encoder.", "cross_attention.key", "cross_attention.value")
    return [
        (
            name,
            "source_tokens" if any(part in name for part in on_source) else "target_tokens",
            x.size,
        )
        for name, x in model_config.graphdef().shapes.items()
        if name.endswith(".kernel") or name == head
    ]


def _products(name: str, frozen: bool) -> int:
    """One forward, one back to the input if a gradient passes, and one to a trained weight."""
    return 3 if not frozen else 1 if name.startswith("encoder.") else 2
