"""Where profiles lie, for the commands that back a home up and restore it."""

PROFILES = "browser-profiles"
"""The folder in home. It is as secret as `.env`."""
