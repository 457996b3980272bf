"""Makes any system state every value of its input, and no number of its own."""
