"""A module or a folder for each subject. Each has an `install(app)` that adds its tools, commands and hooks."""
