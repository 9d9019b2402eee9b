"""Models over HTTP, with no vendor SDK."""
