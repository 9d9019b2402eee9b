"""The `SKILL.md` format, and the bundled skills."""
