"""Looking after what is stored: backup, restore, repair, retention, export and erasure."""
