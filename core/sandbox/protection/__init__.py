"""The files that define the agent or its policy, and what keeps a command from changing them."""
