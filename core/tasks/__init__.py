"""Work that a conversation hands to a child session, or to a coding turn."""
