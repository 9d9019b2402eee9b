"""Keeps a conversation of any length within a model's window."""
