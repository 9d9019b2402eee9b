"""Gives the agent its workspace: the file tools, the shell, background processes, `/undo` and `/redo`."""

import asyncio
import json
import logging

from ...core.clock.leaps import expiry
from ...core.contracts.turns import Turn
from ...core.drafts.layer.support import why_no_drafts
from ...core.drafts.undo import UndoWithDrafts
from ...core.loop.drivers import direct
from ...core.sandbox.commands import CommandRunner
from ...core.sandbox.hints.choosing import Hints
from ...core.sandbox.proxy.proxies import Proxies
from ...core.sandbox.view import real
from ...core.tools.files import ReadingTools
from ...core.tools.files_edit import EditingTools
from ...core.tools.process import Processes
from ...core.tools.shell import Shell
from ...core.workspace.undo.kept import KeptFiles
from ...core.workspace.undo.other_tools import OtherTools
from ...core.workspace.undo.tool import Undo
from ..daemon.app import App
from ..inbound.commands import Answer, Invocation

log = logging.getLogger(__name__)

_EXPIRY_CHECK = 3600
_LOOK_FOR_HELD = 2.0


def install(app: App) -> None:
    engine, sandbox = app.engine, app.sandbox
    real_folder = app.drafts.real_folder
    recorder, guards, held_files = real_folder.recorder, real_folder.guards, real_folder.held_files
    other_tools = OtherTools(sandbox, recorder)
    commands = CommandRunner(sandbox, app.drafts, Proxies(engine, sandbox, recorder))
    hints = Hints(sandbox, app.drafts)
    processes = Processes(engine, commands, hints)
    app.hooks.tools.add(
        Shell(commands, hints).tool(),
        *ReadingTools(sandbox, app.drafts, app.documents).tools(),
        *EditingTools(app.drafts).tools.values(),
        processes.tool(),
        *Undo(engine, sandbox, recorder, guards, UndoWithDrafts(app.drafts)).tools(),
        held_files.tool(),
    )
    app.hooks.on_stop.add(processes.stop)
    app.hooks.before_tool.add(other_tools.begin)
    app.hooks.on_step.add(other_tools.observe)
    app.hooks.on_close.add(processes.close)
    app.hooks.readable_folders.add(lambda context: [KeptFiles.of(app.home, real(context.workspace)).folder])

    async def look_after() -> None:
        backend = await asyncio.to_thread(lambda: sandbox.backend)
        log.log(logging.INFO if backend.kind == "bubblewrap" else logging.WARNING, "Sandbox: %s", backend)
        await asyncio.to_thread(_log_hosts, app)
        await asyncio.to_thread(_log_drafts, app)
        while True:
            await asyncio.to_thread(recorder.expire, await expiry(app.store, app.settings.undo.keep))
            await asyncio.sleep(_EXPIRY_CHECK)

    async def ask_about_held() -> None:
        """For what a crash left: at the start, and in a cluster from then on, because a worker may die at any time."""
        await held_files.ask()
        while engine.runtime.node:
            await asyncio.sleep(_LOOK_FOR_HELD)
            await held_files.ask()

    app.hooks.services.add(look_after, processes.report_lost, ask_about_held)

    @app.commands.add("undo", "Put back the files that the last turn changed", "[force]")
    async def undo(call: Invocation) -> Answer:
        return _revert(call, "undo")

    @app.commands.add("redo", "Bring back a dropped draft, or what /undo took back", "[force]")
    async def redo(call: Invocation) -> Answer:
        return _revert(call, "redo")


def _log_hosts(app: App) -> None:
    """Warn if the config counts on hosts, and this machine has none. It blocks, but only if the config does."""
    keys = " and ".join(app.settings.sandbox.needing_hosts)
    if keys and app.sandbox.why_no_hosts:
        why = app.sandbox.why_no_hosts
        log.warning("%s can't work, because this machine can't limit a command to hosts: %s", keys, why)


def _log_drafts(app: App) -> None:
    """Say whether each agent has drafts. It blocks. A chat's own workspace is like one that is not there yet."""
    mode = app.settings.approvals.mode
    if mode not in ("draft", "auto"):
        log.info('Drafts: none, because approvals.mode is "%s"', mode)
        return
    agents_by_obstacle: dict[str, list[str]] = {}
    for name, agent in list(app.engine.agents.items()):
        why = why_no_drafts(app.sandbox, real(agent.workspace or agent.instances / "workspace"))
        agents_by_obstacle.setdefault(why, []).append(name)
    for why, names in agents_by_obstacle.items():
        if why:
            log.warning("Drafts: none for %s: %s. `sayso doctor` says how to get them", ", ".join(names), why)
        else:
            log.info("Drafts: on for %s", ", ".join(names))


def _revert(call: Invocation, name: str) -> Answer:
    if (option := call.text.strip().lower()) not in ("", "force"):
        return Answer(f"Send /{name}, or /{name} force to include the files that it left alone.")
    arguments = json.dumps({"force": bool(option)})
    return Answer(ops=[call.ask(Turn(call.person, driver="call"), direct(name, arguments))])
