"""Keeps secret values out of everything that is stored, shown or sent to a model."""
