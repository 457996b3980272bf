"""The baseline of felix_webnlg that fuses by a rule, with no editing network."""

from d2t_jax.config import Config, DataSettings, ModelSettings


def get_config() -> Config:
    return Config(data=DataSettings("webnlg_enriched"), model=ModelSettings(kind="rule"))
