"""What a config needs of a GPU that is not at hand, from the program that XLA compiles for it."""
