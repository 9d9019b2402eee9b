"""The error by which a tool refuses. It imports nothing, since every confined process loads it as it starts."""


class ToolError(Exception):
    """The call can't be done. The message goes to the model."""
