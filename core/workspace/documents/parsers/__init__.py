"""Turns each format into a `Document`. All of this runs in a confined child process, and never in the daemon."""
