"""The overlay itself: its mount, the folder that holds a draft's own files, and the ledger of what they change."""
