"""Runs a session. Start at `advance.py`; `hooks.py` has every place where a feature joins in."""
