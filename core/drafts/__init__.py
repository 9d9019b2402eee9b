"""Drafts: a session works in a copy-on-write layer over its workspace, and people approve the result once."""
