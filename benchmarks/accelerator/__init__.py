"""One command that checks the accelerator path, and times it beside PyTorch."""
