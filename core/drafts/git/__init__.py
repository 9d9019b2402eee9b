"""A draft's work in git repositories, which is caught up and applied as commits and never as files."""
