"""A read-only look at the host: its processes, mounts and logs, for a command that stays in the sandbox."""
