"""Manual rating: a blind sheet of outputs, and the tally of a filled one."""
