"""The peers of d2t_jax, and the commands that measure it beside them."""
