"""Iterative text editing: templates, edit labels, fusion pairs and the editor."""
