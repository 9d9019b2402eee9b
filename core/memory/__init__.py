"""What an agent keeps between conversations: skills, memory files and the search of its past."""
