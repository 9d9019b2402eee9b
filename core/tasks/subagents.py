"""Named subagents: Markdown files in an agent's `.agents/agents/`."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from ...skills.format import SkillError, front_matter, read_text, tool_names
from ..agents.spec import AgentSpec
from ..contracts.tools import ToolError
from ..text.markup import clip

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Subagent:
    """A named kind of task: its instructions, and the tools and steps that it may use."""

    role: str = ""
    description: str = ""
    tools: tuple[str, ...] | None = None
    max_iterations: int | None = None


def files(agent: AgentSpec, home: Path) -> dict[str, Path]:
    """By name. The agent's own take the place of those in the home's `subagents/`."""
    folders = [home / "subagents", *([agent.dir / ".agents" / "agents"] if agent.dir else [])]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*.md")) if path.is_file()}


def read(path: Path) -> Subagent:
    """Raises `ToolError`. Unknown keys are ignored, as files written for other agents have them."""
    try:
        keys, body = front_matter(read_text(path))
        tools = tool_names(keys, "tools")
    except SkillError as error:
        raise ToolError(f"{path}: {error}") from None
    cap = str(keys.get("max_iterations", ""))
    if cap and not re.fullmatch("[1-9][0-9]{0,8}", cap):
        raise ToolError(f"{path}: `max_iterations` must be a whole number, 1 or more.")
    return Subagent(body.strip(), clip(str(keys.get("description") or body), 200), tools, int(cap) if cap else None)


def index(agent: AgentSpec, home: Path) -> str:
    lines = []
    for name, path in files(agent, home).items():
        try:
            lines.append(f"- {name}: {read(path).description}")
        except ToolError as error:
            log.warning("A subagent was skipped: %s", error)
    return "\n".join(["Subagents, for the task tool's `agent`:", *lines]) if lines else ""
