"""Fetches and checks the models and corpora that a config needs, besides its own data."""

from d2t_jax.config import Config
from d2t_jax.models import hub, registry
from d2t_jax.systems.felix.felix_origin import felix_origin
from d2t_jax.systems.felix.stages import fetch_needs
from d2t_jax.systems.seq2seq.augmenting import fetch_models


def fetch(config: Config) -> None:
    model = config.model
    if model.kind == "hub":
        files = hub.locate(model.name, model.revision, model.pretrained)
        registry.find_family(files.json("config.json").get("model_type"))
    elif model.kind == "felix":
        felix_origin(config)
    if model.edits:
        fetch_needs(config)
    fetch_models(config.augment)
