"""Traces a user's NKI kernel into a loop-kernel case. docs/nki.md has a map of the modules."""
