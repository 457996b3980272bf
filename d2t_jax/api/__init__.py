"""The Python interface, which `d2t_jax` hands on. JAX is imported when it is first needed."""
