"""The console's chat: its stored messages, its conversations, and what an open page is told."""
