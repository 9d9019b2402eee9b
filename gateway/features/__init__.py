"""One module a subject. Each has an `install(app)` that adds its tools, commands and hooks."""
