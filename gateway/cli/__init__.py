"""The `sayso` command. Each module here holds one subcommand, named after it, as `command`."""
