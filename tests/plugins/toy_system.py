"""A system from outside the package, written as WORKSPACE.md describes."""

import json

from d2t_jax.systems.base import Candidate, Output, System
from d2t_jax.systems.registry import Recipe

ENTRY_POINTS = "[d2t_jax.systems]\nretrieval = tests.plugins.toy_system:RetrievalRecipe\n"


class RetrievalRecipe(Recipe):
    """Answers each input with the text of the training record that shares most of its facts."""

    reads = ("text.prefix",)

    def train(self, run):
        memory = [(record.facts, record.references[0]) for record in run.train]
        run.begin()
        run.write_once("memory.json", lambda: json.dumps(memory))

    def load(self, model):
        return Retrieval(model.folder.read("memory.json", json.loads), model.config.text.prefix)


class Retrieval(System):
    def __init__(self, memory, prefix):
        self._memory = [(set(map(tuple, facts)), prefix + text) for facts, text in memory]

    def write(self, records, places):
        for record in records:
            _, text = min(self._memory, key=lambda known: len(known[0] ^ set(record.facts)))
            yield Output(record, [Candidate(text, score=0.0, hit_limit=False)])
