"""Which model to start from, and how to train it."""

import dataclasses

from d2t_jax.errors import require

NEW_TRANSFORMER_KEYS = tuple(
    f"model.{name}" for name in ("layers", "width", "heads", "hidden_width", "norm_first")
)


@dataclasses.dataclass(frozen=True)
class ModelSettings:
    name: str = "google-t5/t5-small"
    """A hub id or a folder in its layout: a text model, or for `felix` a BERT or a run."""
    revision: str | None = None
    """A branch, tag or commit on the hub. A run records the commit that it used."""
    pretrained: bool = True
    """False takes the model's shape and tokenizer, with random weights."""
    dropout: float = 0.1
    """The share of activations dropped in training."""
    freeze_encoder: bool = False
    """Train neither the encoder nor the embedding that it reads."""
    fused_attention: bool = False
    """Train with cuDNN's attention on a GPU. Attention weights then get no dropout."""
    kind: str = "hub"
    """The system: `hub`, `felix`, or a baseline: `transformer`, `templates`, `rule` or `copy`."""
    layers: int = 6
    """Of a new Transformer's encoder, and of its decoder."""
    width: int = 256
    """Of a new Transformer."""
    heads: int = 8
    """Of a new Transformer."""
    hidden_width: int = 256
    """Of a new Transformer's feed-forward layers."""
    norm_first: bool = False
    """Put a new Transformer's norms before its layers, which bears a higher learning rate."""
    lora_rank: int | None = None
    """Freeze the model, and train LoRA adapters of this rank. None and 0 train its own weights."""
    lora_alpha: float | None = None
    """An adapter's output is multiplied by this over the rank. By default it equals the rank."""
    lora_targets: tuple[str, ...] = ()
    """The names of the linear layers that get an adapter, such as `query`. By default all do."""

    @property
    def label(self) -> str:
        return self.name if self.kind == "hub" else self.kind

    def __post_init__(self) -> None:
        for name in ("layers", "width", "heads", "hidden_width"):
            require(getattr(self, name) >= 1, f"model.{name} must be at least 1.")
        require(
            self.width % (2 * self.heads) == 0,
            "model.width must be an even multiple of model.heads.",
        )
        require(0 <= self.dropout < 1, "model.dropout must be at least 0 and below 1.")
        require((self.lora_rank or 0) >= 0, "model.lora_rank must be at least 0.")
        require(self.lora_alpha is None or self.lora_alpha > 0, "model.lora_alpha must be above 0.")
