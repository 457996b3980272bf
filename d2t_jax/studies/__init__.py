"""Whole jobs over systems: training a run, scoring it, timing it."""
