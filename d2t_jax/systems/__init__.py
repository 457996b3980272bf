"""The systems that turn records into text, each with its training, loading and exports."""
