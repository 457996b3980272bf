"""Sweeps: a definition becomes a plan of runs, and the finished runs become tables and figures."""
