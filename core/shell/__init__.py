"""Reads a bash command and judges it, part by part, without running it."""
