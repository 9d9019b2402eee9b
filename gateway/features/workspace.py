"""Gives the agent its workspace: the file tools, the shell, background processes and `/undo`."""

import asyncio
import json
import logging

from core.contracts.messages import Turn
from core.drivers import direct
from core.sandbox.commands import Commands
from core.sandbox.guard import guards_of
from core.sandbox.view import real
from core.tools.files import Reading
from core.tools.files_edit import Editing
from core.tools.process import Processes
from core.tools.shell import Shell
from core.undo.recorder import Recorder
from core.undo.tool import Undo
from gateway.app import App
from gateway.commands import Answer, Invocation

log = logging.getLogger(__name__)

_EXPIRY_CHECK = 3600


def install(app: App) -> None:
    engine, sandbox = app.engine, app.sandbox
    recorder = Recorder(real(app.home / "undo"), app.settings.undo)
    guards = guards_of(app.home)
    commands = Commands(sandbox, recorder, guards)
    processes = Processes(engine, commands)
    tools = (
        Shell(commands).tool(),
        *Reading(sandbox).tools(),
        *Editing(sandbox, recorder, guards).tools(),
        processes.tool(),
        Undo(sandbox, recorder, guards).tool(),
    )
    engine.tools.update((tool.name, tool) for tool in tools)
    engine.on_stop.append(processes.stop)
    app.closers.append(processes.close)

    async def look_after() -> None:
        backend = await asyncio.to_thread(lambda: sandbox.backend)
        log.log(logging.INFO if backend.kind == "bubblewrap" else logging.WARNING, "Sandbox: %s", backend)
        while True:
            await asyncio.to_thread(recorder.expire)
            await asyncio.sleep(_EXPIRY_CHECK)

    app.services.extend((look_after, processes.report_lost))

    @app.commands.add("undo", "Put back the files that the last turn changed", "[force]")
    async def undo(call: Invocation) -> Answer:
        if (option := call.text.strip().lower()) not in ("", "force"):
            return Answer("Send /undo, or /undo force to overwrite later edits too.")
        arguments = json.dumps({"force": bool(option)})
        return Answer(ops=[call.ask(Turn(call.person, driver="call"), direct("undo", arguments))])
