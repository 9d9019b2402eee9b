"""The terminal: an adapter in the daemon, and a screen that may be in another process."""
