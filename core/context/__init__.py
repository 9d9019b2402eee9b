"""What a model sees: the prompt, the request, and keeping a conversation of any length within its window."""
