"""Reads what earlier releases stored. No other module knows how their runs and sweeps differ.

Format 1 is that of version 0.1.0, which was released twice. A folder is migrated in memory, and
stays as it is until a resume writes its config.json anew.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from d2t_jax.config import Config, DataSettings, from_sections, load_config
from d2t_jax.data import splits
from d2t_jax.data.cache import cache_folder, derived_value
from d2t_jax.data.corpora import CORPORA
from d2t_jax.data.settings import TFDS, SettingsWithPlaceholders
from d2t_jax.errors import UserError, require
from d2t_jax.matching.profile import DataProfile, predicate_digests
from d2t_jax.systems.registry import find_recipe, recipe_for

if TYPE_CHECKING:
    from d2t_jax.systems.run_folder import Manifest

FORMAT_VERSION = 2

_ADDED_KEYS = {
    "data.keep_overlap": True,
    "train.max_warmup_share": None,
    "edit.wording": False,
    "edit.start": "first",
}
"""The keys that format 1 lacks and whose defaults train otherwise, with the values that do not."""

_SINGLE_DRAWS = {"augment.substitute_draws": 1, "augment.paraphrase_draws": 1}
"""Before the second key was added, a copy stayed the same in every epoch."""

_CHANGED_CONFIGS: dict[str, dict[str, object]] = {
    "sampson_t5_webnlg": {"decode.exact": False, "augment.substitute_by": "head"},
}
"""The values that bundled configs had in format 1.

A config that has today's value of an entry's first key counts as built on that bundled one.
"""
_FIRST_CONFIGS: dict[str, dict[str, object]] = {
    "quickstart": {"train.max_steps": None, "train.epochs": 2, "train.max_minutes": 2},
    "t5_small_table": {"augment.variants": 0, "train.epochs": 12, "train.max_minutes": 5},
    "t5_small_webnlg": {"train.sampled_softmax": False},
    "felix_webnlg": {
        "edit.teacher": None,
        "edit.language_model": "openai-community/gpt2",
        "edit.max_edits": 5,
        "edit.split_clauses": True,
        "edit.clause_pairs": True,
        "edit.mark_entities": False,
        "edit.fill_in_turn": False,
        "edit.keep_words": True,
        "edit.candidates": 1,
        "edit.choose_by": "fluency",
        "model.dropout": 0.1,
        "train.epochs": 2,
        "train.max_steps": 150,
        "train.learning_rate": 1.5e-4,
        "train.warmup_steps": 10,
    },
}
"""The same for the first of its two releases."""

OTHER_READING = (
    "If the data is unchanged, the run comes from a version that misread it, for example its "
    "header. The run still generates, but training and scoring need a new run."
)
_logger = logging.getLogger(__name__)


def stored_config(stored: Mapping[str, Any], source: object) -> Config:
    """The config in a run's or a sweep's JSON file of any format."""
    require(
        stored["format_version"] <= FORMAT_VERSION,
        f"{source} was written by a newer d2t_jax. Upgrade to open it.",
    )
    config = from_sections(stored["config"])
    if "paraphrase_draws" not in (augment := stored["config"].get("augment", {})):
        config = _with_single_draws(config, augment.get("substitute_draws", 1))
    if stored["format_version"] == 1:
        return with_todays_guard(config.override(_added_keys(config)))
    return config


def with_todays_guard(config: Config) -> Config:
    """Earlier runs and exports store their release's default, `strict`, as if it were a choice."""
    return config.override({"decode.guard": "auto"}) if config.decode.guard == "strict" else config


def with_predicates(profile: DataProfile, manifest: Manifest | None) -> DataProfile:
    """Adds the predicates of training, which earlier releases did not store, if they can be had."""
    if profile.predicates is not None:
        return profile
    if profile.columns:
        return dataclasses.replace(profile, predicates=predicate_digests(profile.columns))
    if manifest and _is_at_hand(manifest.config.data):
        with contextlib.suppress(UserError, KeyError):
            fingerprint = manifest.data_fingerprints["train"]
            read = functools.partial(_read_predicates, manifest.config.data, fingerprint)
            found = derived_value("predicates", fingerprint, read)
            return dataclasses.replace(profile, predicates=found)
    return profile


def _is_at_hand(data: DataSettings) -> bool:
    """Whether the data can be read with no download, which generating must not start."""
    if data.name.startswith(TFDS):  # Its builder would run, and only a stored file names it.
        return False
    public = {*data.extra, *([] if data.path else [data.name])}.intersection(CORPORA)
    return all((cache_folder("datasets") / "downloads" / name).exists() for name in public)


def _read_predicates(data: DataSettings, fingerprint: str) -> list[str]:
    train = splits.load_split(data, "train")
    require(splits.fingerprint(train) == fingerprint, "The data has changed since training.")
    return predicate_digests(fact.predicate for x in train if x.references for fact in x.facts)


def _with_single_draws(config: Config, substitute_draws: int) -> Config:
    """A system that does not augment gets today's defaults, as it would refuse other values."""
    keys = _SINGLE_DRAWS | {"augment.substitute_draws": substitute_draws}
    recipe, today = find_recipe(config.model.kind)(config), Config().keys()
    return config.override(
        {key: x if recipe.accepts(key) else today[key] for key, x in keys.items()}
    )


def resumed_config(asked: Config, manifest: Manifest) -> Config:
    """The config that a command asks for, without what has changed since the run was begun."""
    stored = manifest.config.keys()
    kept: dict[str, Any] = {}
    for earlier in _earlier_values(asked, manifest):
        still = {key: value for key, value in earlier.items() if stored[key] == value}
        if next(iter(earlier)) in still:
            kept |= still
    if told := [f"{key}={x}" for key, x in kept.items() if recipe_for(asked).uses(key)]:
        _logger.warning(
            "This run was begun by version 0.1.0, and keeps %s. To change that, train a new run.",
            ", ".join(told),
        )
    return asked.override(kept)


def swept_config(config: Config, runs: Iterable[Manifest], varied: Collection[str]) -> Config:
    """The form of `config` that a sweep of format 1 started from, as far as its `runs` show.

    `varied` are the keys in which a run may differ from the config that it started from.
    """
    defaults = Config().keys()
    for manifest in sorted(filter(_is_of_format_1, runs), key=_is_of_first_release):
        changes = {k: x for each in _earlier_values(config, manifest) for k, x in each.items()}
        earlier, stored = config.override(changes), manifest.config.keys()
        if all(
            value in (defaults[key], stored[key]) or key in varied
            for key, value in earlier.keys().items()
            if recipe_for(manifest.config).uses(key)
        ):
            return earlier
    return config


def unnamed_values(config: Config) -> dict[str, Any]:
    """The values that a sweep leaves out of a run's name. They are the same in every release."""
    draws = {key: x for key, x in _SINGLE_DRAWS.items() if recipe_for(config).uses(key)}
    return Config().keys() | _added_keys(config) | draws


def open_data(
    settings: DataSettings, manifest: Manifest | None, with_test: bool = True
) -> tuple[DataSettings, splits.TrainingData]:
    """A run's data, and the settings that read it as the run's release did.

    Version 0.1.0 took some notes and totals for records, and cells such as N/A for values.
    """
    data = splits.open_training_data(settings, with_test)
    stored = manifest.data_fingerprints.items() if manifest else data.fingerprints.items()
    if data.fingerprints.items() <= stored or not (splits.is_own(settings) or settings.extra):
        return settings, data
    earlier_readings = {
        "cells such as N/A among words": SettingsWithPlaceholders(**dataclasses.asdict(settings)),
        "notes, totals and cells such as N/A": dataclasses.replace(settings, verbatim=True),
    }
    for kept, earlier in earlier_readings.items():
        with contextlib.suppress(UserError):
            other = splits.open_training_data(earlier, with_test)
            if other.fingerprints.items() <= stored:
                _logger.warning(
                    "This run was trained on %s with its %s, so they are kept. To leave them out, "
                    "train a new run.",
                    *(settings.path, kept),
                )
                return earlier, other
    return settings, data


def freezes_orderers_embedding(manifest: Manifest, orderer_shape: Mapping[str, Any]) -> bool:
    """In the first release, `edit.freeze_vocabulary` also froze the ordering model's embedding."""
    # The second release marked the ordering models that it began.
    is_frozen = manifest.config.edit.freeze_vocabulary and "trains_embedding" not in orderer_shape
    return is_frozen and _is_of_first_release(manifest)


def _added_keys(config: Config) -> dict[str, Any]:
    return {key: value for key, value in _ADDED_KEYS.items() if recipe_for(config).uses(key)}


def _earlier_values(config: Config, manifest: Manifest) -> Iterator[dict[str, Any]]:
    """For each change since the run was begun: the values that `config` would have had before."""
    if not _is_of_format_1(manifest):
        return
    asked = config.keys()
    draws = {key: x for key, x in _SINGLE_DRAWS.items() if recipe_for(config).accepts(key)}
    for key, value in (_added_keys(config) | draws).items():
        if asked[key] != value:
            yield {key: value}
    changed = [*_CHANGED_CONFIGS.items()]
    if _is_of_first_release(manifest):
        changed += _FIRST_CONFIGS.items()
    for name, earlier in changed:
        today = load_config(name).keys()
        inherited = {key: value for key, value in earlier.items() if asked[key] == today[key]}
        if next(iter(earlier)) in inherited:
            yield inherited


def _is_of_format_1(manifest: Manifest) -> bool:
    """Whether the run was begun in that format. A resume keeps the first start's `libraries`."""
    return manifest.libraries.get("d2t_jax") == "0.1.0"


def _is_of_first_release(manifest: Manifest) -> bool:
    return _is_of_format_1(manifest) and manifest.precision is None
