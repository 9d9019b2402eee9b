"""The process: starting and stopping it, wiring its parts, reloading its config, and its log."""
