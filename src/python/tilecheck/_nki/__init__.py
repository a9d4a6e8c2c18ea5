"""Traces a user's NKI kernel into a loop-kernel case. See docs/architecture.md."""
