"""A student with two decoder layers and greedy search. Name its teacher with distill.teacher."""

from d2t_jax.config import Config, DecodeSettings, DistillSettings, ModelSettings, TrainSettings


def get_config() -> Config:
    return Config(
        model=ModelSettings(dropout=0.0, freeze_encoder=True),
        train=TrainSettings(
            epochs=2,
            learning_rate=2e-3,
            warmup_steps=20,
            sampled_softmax=True,
            best_by="bleu",
            eval_size=256,
        ),
        decode=DecodeSettings(beam_size=1),
        distill=DistillSettings(decoder_layers=2),
    )
