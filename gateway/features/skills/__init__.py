"""Skills as people meet them: their commands, and the console's page. `core/skills/` finds and changes them."""

from .commands import install

__all__ = ["install"]
