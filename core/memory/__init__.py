"""What an agent keeps between conversations: its notes, the background review, and the search of its past."""
