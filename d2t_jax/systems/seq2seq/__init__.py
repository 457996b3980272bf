"""The sequence-to-sequence system: T5, BART or a new Transformer."""
