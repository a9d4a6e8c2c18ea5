"""Ops that are declared in Python. The search and the bounds stay in the `tilecheck` command."""
