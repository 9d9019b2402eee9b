"""The built-in tools, one subject a file."""
