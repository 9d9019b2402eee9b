"""The console's chat, as a channel."""
