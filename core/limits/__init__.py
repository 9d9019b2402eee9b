"""Caps on what outside input can cost: a confined child process for risky parsing, and a size for a server's answer."""
