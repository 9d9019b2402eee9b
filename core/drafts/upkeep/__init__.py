"""The life of drafts on disk: backups, expiry and erasure. All of it works from a command line beside the daemon."""
