"""The sections `edit`, `mix` and `order` of a config, for FELIX and its two baselines."""

import dataclasses
from typing import Literal

from d2t_jax.errors import require


@dataclasses.dataclass(frozen=True)
class EditSettings:
    templates: tuple[str, ...] = ()
    """JSON files, `kasner:webnlg` or `kasner:e2e`. By default they are mined from the data."""
    language_model: str | None = "openai-community/gpt2"
    """A GPT-2 that picks among templates. None takes each predicate's first."""
    start: Literal["first", "fluent"] = "first"
    """The text that a step of a `_fusion` split goes on from. `language_model` judges fluency."""
    sentence_model: str | None = None
    """A run, an export or a config to train, that says each fact. Templates stand behind it."""
    train_on_generated: bool = True
    """The editor's training pairs have that model's sentences too. False keeps templates there."""
    split_clauses: bool = False
    """Split a text into clauses before it is edited."""
    clause_pairs: bool = False
    """Split the source of each training pair into clauses, in the order of its target."""
    synthetic_pairs: bool = False
    """Also learn to rebuild each sentence of the training texts from its clauses."""
    pairs: Literal["all", "closest"] = "closest"
    """Learn from every two texts of an entry pair, or give each text its closest source."""
    teacher: str | None = None
    """A run, an export or a config to train, whose texts make further pairs."""
    teacher_records: int = 3000
    """The most training records that it writes for, evenly spread."""
    max_edits: int | None = None
    """Leave out pairs with more inserted tokens and moved runs than this."""
    alignment: Literal["nearest", "runs"] = "runs"
    """Labels keep each token's nearest twin, or the longest common runs of whole words."""
    max_insertion: int = 10
    """The most tokens inserted in one place."""
    window: int = 128
    """The most tokens edited at once. A longer text is edited in its last sentences."""
    layers: int | None = None
    """Use only the first layers of BERT. By default all."""
    freeze_vocabulary: bool = False
    """Do not train BERT's token embeddings."""
    tagger: Literal["feed_forward", "autoregressive"] = "autoregressive"
    """Whether a tag depends on those before it."""
    mark_entities: bool = False
    """Tell both networks which tokens name the same value."""
    fill_in_turn: bool = False
    """The inserter fills one mask at a time, and sees what it has written."""
    balance_tags: bool = False
    """In the loss, weigh tags inversely to their count in the example."""
    order_prior: float = 5.0
    """Added to the pointer's logit for keeping the source's order."""
    force_keep: Literal["off", "tags", "whole"] = "whole"
    """`tags` keeps the tokens of values. `whole` also keeps them together, and checks the text."""
    discard: bool = False
    """Drop an edit that loses a value or brings a number. `force_keep=whole` does so too."""
    mend: bool = True
    """Edit whole words, insert only plain ones, and drop an edit that breaks the text."""
    wording: bool = True
    """With `mend`: use the built-in wording where no template says its fact and no more."""
    keep_words: bool = True
    """Only add and delete linking words and repeats, and join sentences only in known ways."""
    group_facts: bool = True
    """Say the facts of one subject together. False keeps the input's order."""
    boldness: float = 0.0
    """Taken off the logit of a plain KEEP, so that the tagger edits more."""
    candidates: int = 1
    """The number of edits to choose among, besides the unedited text."""
    choose_by: Literal["fluency", "check"] = "fluency"
    """GPT-2 picks if there are several edits, or the first wins that is true and well worded."""
    pointer_beam: int = 15
    """The width of the search for the order of tokens."""

    @property
    def has_wording(self) -> bool:
        return self.wording and self.mend

    def __post_init__(self) -> None:
        for name in ("max_insertion", "teacher_records", "layers", "candidates", "pointer_beam"):
            value = getattr(self, name)
            require(value is None or value >= 1, f"edit.{name} must be at least 1.")
        require((self.max_edits or 0) >= 0, "edit.max_edits must be at least 0.")
        require(self.teacher != "", "edit.teacher is empty. Name a model, or set it to None.")
        require(self.window >= 8, "edit.window must be at least 8.")
        require(self.candidates <= 16, "edit.candidates must be at most 16.")
        require(
            self.candidates == 1 or self.language_model is not None or self.choose_by == "check",
            "edit.candidates above 1 needs an edit.language_model, or edit.choose_by=check.",
        )


@dataclasses.dataclass(frozen=True)
class MixSettings:
    name: Literal["discofuse", "wikisplit"] = "discofuse"
    """A corpus of sentence fusions from another domain."""
    path: str | None = None
    """A folder with its files. By default they are downloaded."""
    share: float = 0.0
    """Its share of the editor's training pairs."""
    pretrain: bool = False
    """First train the editor on the corpus alone."""
    size: int = 50_000
    """The pairs of an epoch that has the corpus alone."""
    min_edits: int = 0
    """Leave out its pairs with fewer inserted tokens and moved runs than this."""
    reorder: bool = False
    """Swap two sentences that the fusion has the other way round."""
    match_connectives: bool = False
    """Draw pairs so that they add each connective as often as the run's own pairs do."""

    @property
    def is_used(self) -> bool:
        return self.pretrain or self.share > 0

    def __post_init__(self) -> None:
        require(
            0 <= self.share <= 0.99 or self.share == 1, "mix.share must be from 0 to 0.99, or 1."
        )
        require(self.size >= 1, "mix.size must be at least 1.")
        require(self.min_edits >= 0, "mix.min_edits must be at least 0.")


@dataclasses.dataclass(frozen=True)
class OrderSettings:
    by: Literal["none", "gold", "predicted"] = "none"
    """What orders sentences or clauses before they are fused. `gold` reads the reference."""
    model: str = "facebook/bart-base"
    """What the ordering model starts from: a BART or a T5."""
    layers: int | None = None
    """Use only the first layers of its encoder, and of its decoder. By default all."""
    shuffle: bool = False
    """Train on shuffled sentences, as published. By default the input's order is a clue."""
    pooled: bool = True
    """Know a sentence by the mean of its states. False takes its end token, as published."""
    epochs: float = 2.0
    """Of its training, which `train.max_steps` and `train.max_minutes` also bound."""
    learning_rate: float = 4e-4
    """Its other settings are those of `train`."""

    def __post_init__(self) -> None:
        require(self.layers is None or self.layers >= 1, "order.layers must be at least 1.")
        require(self.epochs >= 0, "order.epochs must be at least 0.")
        require(self.learning_rate > 0, "order.learning_rate must be above 0.")
