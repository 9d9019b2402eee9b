"""Which skills a session has, and the tools that read and change them. The file format is in the root's `skills/`."""
