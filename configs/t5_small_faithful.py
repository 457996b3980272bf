"""Continues the run that distill.teacher names, so that it prefers the texts that are true."""

from d2t_jax.config import Config, DistillSettings, TrainSettings


def get_config() -> Config:
    return Config(
        train=TrainSettings(
            epochs=1, learning_rate=5e-4, warmup_steps=20, sampled_softmax=True, eval_size=256
        ),
        distill=DistillSettings(real=1500, recombined=0, made_up=2400, contrast=True),
    )
