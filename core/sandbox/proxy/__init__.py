"""The proxy through which a sandboxed command reaches its hosts, and which holds its secrets for it."""
