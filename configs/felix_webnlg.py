"""A FELIX that edits freely, and learns from a T5 that the run trains first. Sized for a laptop."""

from d2t_jax.config import Config, DataSettings, EditSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        data=DataSettings("webnlg_enriched"),
        model=ModelSettings("google-bert/bert-base-cased", kind="felix", dropout=0.0),
        train=TrainSettings(
            epochs=3,
            max_steps=900,
            batch_size=16,
            learning_rate=3e-4,
            warmup_steps=20,
            eval_size=64,
        ),
        edit=EditSettings(
            # Templates that GPT-2 chooses cost about 2 BLEU, since the editor learns on the first.
            language_model=None,
            teacher="teacher_webnlg",
            max_edits=6,
            layers=2,
            freeze_vocabulary=True,
            mark_entities=True,
            fill_in_turn=True,
            keep_words=False,
            # Three candidates are quicker, and cost 0.7 BLEU.
            candidates=7,
            # Do not tune this by BLEU: a laxer check gains 4 points, and breaks half of the texts.
            choose_by="check",
        ),
    )
