"""The turn that asks about a draft: when it comes, its card and its tools, and what follows the decision."""
