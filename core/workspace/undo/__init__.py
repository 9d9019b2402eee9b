"""Remembers what each turn changed in a workspace, and puts it back."""
