"""Judges whether a text is true to its record, by rules and with an entailment model."""
