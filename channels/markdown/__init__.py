"""Reads Markdown as a chat needs it read: whatever only looks like markup is text."""
