"""Texts with slots: filling one, mining one from an example, and shortening one."""

from d2t_jax.templates.template import Kind, Slot, Template

__all__ = ["Kind", "Slot", "Template"]
