"""The HTTP server: the API, webhooks, and the way that local commands reach a running daemon."""
