"""Feeds arbitrary input to the parsers that Sayso has of its own."""
