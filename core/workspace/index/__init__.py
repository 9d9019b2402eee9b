"""Keeps the results of searching a large workspace up to date, so that no step has to walk it again."""
