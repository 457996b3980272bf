"""Iterative editing with FELIX on E2E, sized for a laptop."""

from d2t_jax.config import Config, load_config


def get_config() -> Config:
    whole_sentences = {"edit.split_clauses": False, "edit.clause_pairs": False}
    budget = {"train.epochs": 1, "train.max_steps": None}
    return load_config("felix_seams_webnlg", {"data.name": "e2e", **whole_sentences, **budget})
