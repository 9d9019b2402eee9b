"""Models, over HTTP with no vendor SDK or embedded, and transcription."""
