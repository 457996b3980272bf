"""One HTML page about runs or a sweep."""
