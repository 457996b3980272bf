"""One run: training it, loading it and exporting it."""
