"""Runs workflows on the one loop."""
