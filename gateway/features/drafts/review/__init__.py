"""Reviewing a draft in the console: its diffs, its pictures, and the comments that go back to the agent."""
