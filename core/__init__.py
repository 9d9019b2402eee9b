"""The agent: contracts, loop, store, providers, tools and policy. Knows no chat platform."""
