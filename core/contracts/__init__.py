"""Dataclasses and Protocols that everything else is written against. Standard library only."""
