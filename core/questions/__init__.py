"""Questions that an agent, its code or a workflow puts to a person."""
