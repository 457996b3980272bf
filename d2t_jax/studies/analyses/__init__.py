"""Grajcar's analyses of an editing run."""
