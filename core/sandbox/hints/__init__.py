"""Tells the model what to ask for when the sandbox stood in a command's way."""
