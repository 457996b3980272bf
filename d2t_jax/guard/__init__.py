"""The guard checks the texts of any system against their records, and replaces those that fail."""

from d2t_jax.guard.guard import Guard
from d2t_jax.guard.modes import guarded

__all__ = ["Guard", "guarded"]
