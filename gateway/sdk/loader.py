"""Loads a folder's `agent.py` by its path, and says where it is wrong."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from ...core.agents.spec import explain
from ...core.contracts.ids import new_id
from .agent import Agent


class AgentFileError(Exception):
    """An agent's code can't be loaded or used. The message names the file, the line and the cause."""


def load_agent(folder: Path, name: str) -> Agent | None:
    """The folder's agent, or None if it has no code."""
    path = folder / "agent.py"
    if not folder.is_dir():
        raise AgentFileError(f"{folder} is not a folder")
    if not path.exists():
        return None
    # As a package of its own, so that `from . import checks` works with nothing added to `sys.path`.
    spec = importlib.util.spec_from_file_location(
        f"sayso_agent_{new_id()}", path, submodule_search_locations=[str(folder)]
    )
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Not `exec_module`, whose cached bytecode misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:  # Users' code may raise anything, and disables only its own agent.
        del sys.modules[spec.name]
        raise AgentFileError(explain(error, folder)) from error
    return _agent_in(module, path, name)


def _agent_in(module: ModuleType, path: Path, name: str) -> Agent:
    """The module's only agent, or else the one with this name."""
    by_identity = {id(value): value for value in vars(module).values() if isinstance(value, Agent)}
    found = list(by_identity.values())  # An agent that has two variables counts once.
    if not found:
        raise AgentFileError(f"{path} defines no agent; add a line like `agent = Agent(tools=[...])`")
    chosen = found if len(found) == 1 else [agent for agent in found if agent.name == name]
    if len(chosen) != 1:
        raise AgentFileError(f"{path} defines {len(found)} agents, and exactly one must be named {name!r}")
    return chosen[0]
