"""Which of Grajcar's ideas help our editor, at one small budget? Scored on dev."""

from d2t_jax.sweep import Sweep


def get_sweep() -> Sweep:
    whole = {"edit.split_clauses": False, "edit.clause_pairs": False}
    return Sweep(
        title="Variants of the editor",
        config="felix_seams_webnlg",
        keys={
            "order.layers": 2,
            "mix.name": "wikisplit",
            "data.test_split": "dev",
            "data.test_size": 250,
        },
        grid={
            "variant": {
                "WebNLG alone": whole,
                "generated sentences": whole | {"edit.sentence_model": "sentences_webnlg"},
                "clauses": {},
                "clauses, predicted order": {"order.by": "predicted"},
                "with WikiSplit": whole | {"mix.share": 0.5, "mix.reorder": True},
                "the rule": whole | {"model.kind": "rule"},
                "no editor": whole | {"model.kind": "templates"},
            }
        },
        seeds=(0,),
        metrics=("bleu", "chrf", "stated", "perplexity"),
    )
