"""The `Channel` protocol, text rendering, and one adapter a platform. Knows no model and no SQL."""
