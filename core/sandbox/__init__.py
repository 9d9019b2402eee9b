"""The boundary round a workspace: what file tools and commands can reach."""
