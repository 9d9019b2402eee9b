"""The strongest backend, with namespaces of its own. Only it has drafts."""
