"""Plans the import of a person's own Claude Code folder, which is `~/.claude` with `~/.claude.json`."""

import re
import shlex
from pathlib import Path

from ....config.mcp_names import prefix_of
from ....core.providers.presets import PRESETS
from ....skills.mentions import mentions
from ...inbound.routing import local_place
from ..access import plan_bots
from ..models import NOT_A_KEY, OthersModel, is_login, plan_default
from ..notes import Keeper, plan_memory
from ..plan import Copy, Plan, short
from ..servers import plan_server
from ..source import Source, entries, read_text
from .account import Account, list_settings, read_account
from .contents import Shelves, markdown_in, plan_contents
from .jobs import plan_jobs
from .memory import folder_of, read_memory
from .permissions import Permissions, why_not_allow
from .plugins import plan_plugins, read_bots, why_off

_HEADING = "Instructions, for every agent and chat"


def plan_personal(source: Source) -> None:
    plan, account = source.plan, read_account(source)
    settings = [account.settings, *account.managed]
    _plan_model(account)
    plan_bots(plan, read_bots(account), ())
    _plan_instructions(source)
    shelves = Shelves.for_every_agent(plan)
    plan_contents(source, shelves, settings)
    servers = plan_plugins(account, shelves)
    for name, entry in account.state.table("mcpServers").tables().items():
        if plan_server(plan, name, entry, account.variables(), off=why_off(account, name)):
            servers.append(name)
    keep_from_members(plan)
    permissions = Permissions(plan, "", source.folder)
    for keys in settings:
        permissions.restrict(keys)
    permissions.allow(account.settings, servers, why_not_allow(settings))
    plan_jobs(source, "main")
    _plan_projects(account)

    if (source.folder / ".credentials.json").exists():
        source.leave(source.folder / ".credentials.json", NOT_A_KEY)
    for keys in settings:
        list_settings(source, keys)
    plan.leave_all(account.state.unread(), "It is state of Claude Code's own.")
    source.list_unused()


def keep_from_members(plan: Plan, agent: str = "") -> None:
    """A person's servers act with their credentials, and Claude Code offered them to nobody else."""
    reason = "This server was one person's own in Claude Code"
    for name in plan.settings.get("mcpServers", ()):
        plan.add_rule("deny", tool=f"{prefix_of(name)}*", role="member", agent=agent, reason=reason)


def _plan_model(account: Account) -> None:
    plan, variables = account.source.plan, account.variables()
    written = variables.get("ANTHROPIC_MODEL") or account.settings.text("model")
    if any(variables.get(f"CLAUDE_CODE_USE_{cloud}", "0") != "0" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")):
        plan.leave(f"model {written}".strip(), "Sayso has no preset for its provider. `sayso setup` chooses a model.")
        return
    keys = [variables.get(name, "") for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")]
    keys.append(account.state.text("primaryApiKey"))
    plan.seen_secrets.update(keys)
    plan.leave_all(("a login for anthropic" for key in keys if is_login(key)), NOT_A_KEY)
    key = next((key for key in keys if key and not is_login(key)), "")
    name, preset = re.sub(r"\[\w+\]$", "", written), PRESETS["anthropic"]
    if name in ("", "default", "best", "sonnet", "opus", "opusplan", "haiku"):
        family = "opus" if name == "best" else name.removesuffix("plan")
        known = {"opus": "claude-opus-5-5", "haiku": "claude-haiku-5-5"}.get(family, preset.model)
        name = variables.get(f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL", known)
    if key or written:
        plan_default(plan, [OthersModel("anthropic", name, key, variables.get("ANTHROPIC_BASE_URL", ""))])


def _plan_instructions(source: Source) -> None:
    """`CLAUDE.md`, the rules, and the Markdown files in this folder that they name as `@path`."""
    plan, target = source.plan, source.plan.home / "instructions"
    found = {f"rules/{name}": path for name, path in markdown_in(source, "rules").items()}
    if source.text("CLAUDE.md"):
        found = {"CLAUDE.md": source.folder / "CLAUDE.md", **found}
    waiting = list(found.items())
    for name, path in waiting:
        text = written = read_text(path)
        for mention in mentions(text):
            inside = _named_file(source, path, mention)
            if inside is None:
                why = "Only Markdown files in Claude Code's own folder are brought along."
                plan.leave(f"{name}: @{mention}", why)
                continue
            text = text.replace(f"@{mention}", f"@{'../' * name.count('/')}{inside}")
            if inside not in found:
                found[inside] = source.folder / inside
                source.use(found[inside])
                waiting.append((inside, found[inside]))
        plan.copy(Copy(target / name, path if text == written else text.encode(), _HEADING, name), name)
    if found:
        plan.caution("Your instructions and skills will reach every chat, groups included. Take out what is private.")


def _named_file(source: Source, naming: Path, mention: str) -> str | None:
    """Its path in this folder. Auto memory is private, and never becomes an instruction."""
    path = source.folder / mention.removeprefix("~/.claude/") if mention.startswith("~/.claude/") else None
    real, top = (path or naming.parent / mention).resolve(), source.folder.resolve()
    if (
        real.is_file()
        and real.suffix == ".md"
        and real.is_relative_to(top)
        and not real.is_relative_to(top / "projects")
    ):
        return real.relative_to(top).as_posix()
    return None


def _plan_projects(account: Account) -> None:
    """Each project's memory goes to the terminal's chat in that folder. The rest needs an import of its own."""
    source, plan = account.source, account.source.plan
    settings, projects = plan.new_settings(), account.state.table("projects")
    for name, entry in projects.tables().items():
        project = Path(name)
        place = local_place(None, None, project)
        keeper = Keeper(place.agent, place.instance_id, f"`sayso chat` in {short(project)}", has_own_workspace=False)
        plan_memory(plan, settings, keeper, read_memory(folder_of(account, project)))
        why = f"It belongs to one project: `sayso import {shlex.quote(name)}`."
        plan.leave_all((f"MCP server {server}" for server in entry.table("mcpServers")), why)
    projects.skip()
    for folder in entries(source.folder / "projects"):
        if (folder / "memory").is_dir() and not source.is_used(folder / "memory"):
            source.leave(folder / "memory", "Its project is not known. Import the project's folder to get it.")
    plan.leave_all([projects.name()] if projects else [], "It is state of Claude Code's own.")
