"""`python -m sayso` is the `sayso` command."""

from .gateway.cli._main import main

if __name__ == "__main__":
    main(prog_name="sayso")
