"""A student of full depth, which writes greedily what distill.teacher finds by beam search."""

from d2t_jax.config import Config, DecodeSettings, DistillSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        model=ModelSettings(dropout=0.0, freeze_encoder=True),
        train=TrainSettings(
            epochs=1,
            learning_rate=1.5e-4,
            warmup_steps=20,
            sampled_softmax=True,
            best_by="bleu",
            eval_size=256,
        ),
        decode=DecodeSettings(beam_size=1),
        # The made-up inputs are for new predicates, which no training input has.
        distill=DistillSettings(references=False, recombined=6000, made_up=10000),
    )
