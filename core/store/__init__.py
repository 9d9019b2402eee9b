"""The `Store` on SQL databases."""
