"""The daemon: wiring, access, routing, chat commands, delivery, HTTP and the CLI."""
