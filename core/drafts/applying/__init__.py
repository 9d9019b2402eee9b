"""From a draft to the workspace: the frozen copy, its card, and the swaps that apply it."""
