"""The console's pages of sessions: the list with its search, and one session's turns."""

from .routes import routes

__all__ = ["routes"]
