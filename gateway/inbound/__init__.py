"""The way from a chat to a session's inbox: intake, routing, chat commands and attachments."""
