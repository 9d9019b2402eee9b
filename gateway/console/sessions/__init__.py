"""The console's pages of sessions: the list with its search, and one session's turns."""
