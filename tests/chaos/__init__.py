"""Drives the real daemon on all three platforms under faults, and checks its guarantees from the outside."""
