"""The names of the built-in tools that change files, for the subjects that must recognise their calls."""

from ..shell.programs import COMMAND_TOOLS

EDITING_TOOLS = ("write_file", "patch_file")
CHANGING_TOOLS = (*COMMAND_TOOLS, *EDITING_TOOLS)
