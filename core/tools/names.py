"""The names of built-in tools, for the subjects that must recognise their calls."""

from ..shell.programs import COMMAND_TOOLS

BROWSER = "browser"
EDITING_TOOLS = ("write_file", "patch_file")
CHANGING_TOOLS = (*COMMAND_TOOLS, *EDITING_TOOLS)
