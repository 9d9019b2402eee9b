"""Assesses a command and runs it on exactly those terms. `shell` and `process` share it."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from ..contracts.tools import Assessment, Context, Preview, ToolError
from ..secrets.masking import MASK
from ..shell.judge import judge
from ..workspace.overflow import Overflow
from ..workspace.workplace import Workplace, Workplaces
from .binding import Binding, bind, bound
from .command_call import CommandCall
from .host_view.look import HostLook
from .lending import Lending
from .proxy.proxies import Proxies
from .running import RunningCommand, running
from .sandbox import Sandbox
from .view import TMP, View, real

MAX_COMMAND = 100_000
"""The most bytes in a command. Linux takes no single argument over 128 KiB."""
MAX_PIPES = 3000
"""The most `|` characters in a command. The parser's time grows with the square of a pipeline's length."""


@dataclass(frozen=True)
class CommandRunner:
    """Assesses shell commands for the gate, and runs each on the terms that the gate passed."""

    sandbox: Sandbox
    workplaces: Workplaces
    proxies: Proxies

    @property
    def lending(self) -> Lending:
        return Lending(self.sandbox)

    @property
    def _look(self) -> HostLook:
        return HostLook(self.sandbox)

    async def assess(self, context: Context, call: CommandCall) -> Assessment:
        """What the command would do, and so whether it is blocked, runs unasked or needs a card."""
        _check_limits(call.command)
        call = self.lending.completed(call)
        place = await self.workplaces.of(context, host=call.host)
        seen = await asyncio.to_thread(self._assess, context, call, place)
        if seen.action != "ask" or not (seen.widens or seen.unconfined):
            return seen
        source = await self.workplaces.once_applied(context) if call.host else place
        async with source.files(context) as files:
            view = _without_own_tmp(files) if call.host else files
            binding = await self._bind(context, call, view)
            return await asyncio.to_thread(bound, seen, binding, view, context.mask)

    def _assess(self, context: Context, call: CommandCall, place: Workplace) -> Assessment:
        view, confined, widens = self.sandbox.files(context), self._confined(call), call.widens
        judged = judge(call.command, view.workspace, self.sandbox.user_home, exposed=not confined or bool(call.secrets))
        seen = Assessment(
            "ask",
            preview=Preview(call.command, "bash"),
            widens=widens,
            unconfined=not confined,
            parts=judged.parts if judged.literal else None,
        )
        if judged.block:
            return replace(seen, action="block", reason=judged.block)
        self.lending.check_machine(call)
        if call.host_view:
            self._look.check_machine()
            warning = "It sees this machine's processes, disks and logs. It can change nothing, and has no network."
            return replace(seen, action="allow", reason="it looks at the host", read_only=True, warnings=(warning,))
        if judged.read_only and confined and not widens and not call.background:
            return replace(seen, action="allow", reason="it only reads, in a read-only sandbox", read_only=True)
        if MASK.search(call.command):
            raise ToolError("The command holds a masked secret, not the real value. Ask for it by name with `secrets`.")
        warnings = [] if confined else ["No sandbox: it runs on the host, with all of Sayso's own rights."]
        warnings += self.lending.warnings(call)
        if widens:
            reason = "it reaches beyond the sandbox"
        elif not confined:
            reason = "there is no sandbox"
        else:
            reason = "it isn't fully understood" if judged.parts is None else "it may change something"
        seen = replace(seen, reason=reason, warnings=tuple(warnings), free_hosts=self.lending.free_hosts(call))
        return place.assess_command(view, call, judged, seen)

    @contextlib.asynccontextmanager
    async def run(
        self, context: Context, call: CommandCall, notes: list[str], flood: int | None
    ) -> AsyncIterator[RunningCommand]:
        """Start a command that has passed the gate. It is stopped after `flood` bytes of output.

        When the block is over, so is the command, and `notes` has what the model should know besides its output.
        """
        passed = context.assessment
        assert passed is not None
        call = self.lending.completed(call)
        place = await self.workplaces.of(context, host=call.host)
        async with place.running(context, call, notes) as terms, contextlib.AsyncExitStack() as stack:
            view, remarks = terms.view, list[str]()
            if call.host_view:
                view = await self._look.view(view)
            if permit := self.lending.permit(call, passed):
                proxy = await stack.enter_async_context(self.proxies.serving(context, view, permit))
                view, remarks = replace(view, bridge=proxy.bridge), proxy.report.remarks
            kind = self.sandbox.backend.kind if self._confined(call) else "none"
            launcher = self.sandbox.launcher(view, stack.enter_context(contextlib.ExitStack()), kind)
            if call.host_view:
                launcher = await stack.enter_async_context(self._look.launcher(launcher, view, context.mask))
            env = self._environment(view, call, context.person.zone)
            if self._confined(call):
                # Under Landlock, a program that can't be run would still shadow the system's own.
                env["PATH"] = (
                    ":".join(d for d in env["PATH"].split(":") if view.access(real(d)) != "hidden") or os.defpath
                )
            if passed.files:  # Once more, because the copy for /undo can take seconds.
                files = replace(view, layers=view.own_folders | self.sandbox.files(context).layers)
                now = await self._bind(context, call, files)
                if passed.files not in (now.digest, now.code):
                    raise ToolError("A file that the command names changed just now, so it did not run.")
            bash, stdin = self.sandbox.bash, call.background
            started = running(launcher, bash, call.command, view.workspace, env, flood=flood, stdin=stdin)
            terms.running = await stack.enter_async_context(started)
            terms.running.remarks = remarks
            yield terms.running

    async def overflow(self, context: Context) -> Overflow:
        """Where the call's output goes if it is too long."""
        return replace(self.sandbox.overflow(context), scratch=(await self.workplaces.of(context)).scratch)

    async def _bind(self, context: Context, call: CommandCall, view: View) -> Binding:
        """A command that follows a draft on its card is bound to files that have yet to be written."""
        home = self.sandbox.user_home
        return await asyncio.to_thread(bind, call.command, view, home, by_content=context.is_follower)

    def _confined(self, call: CommandCall) -> bool:
        """Whether a sandbox will stand round the command."""
        return self.sandbox.backend.kind != "none" and not call.host

    def _environment(self, view: View, call: CommandCall, zone: str) -> dict[str, str]:
        """`zone` is the speaker's own, if they have one, so that `date` agrees with what the model is told."""
        config = self.sandbox.config
        passed = ("USER", "TZ", *config.settings.sandbox.env)
        path = self.sandbox.trusted_path(view.workspace) if call.host or call.secrets else self.sandbox.path
        fixed = {"PATH": path, "HOME": str(self.sandbox.user_home), "LANG": "C.UTF-8", "TERM": "dumb"}
        unattended = {"PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
        default = config.settings.schedules.timezone
        local = {"TZ": zone or str(default)} if zone or default else {}
        given = {name: config.env[name] for name in passed if name in config.env}
        return {**view.env, **fixed, **unattended, **given, **self.lending.variables(call), **local}


def _check_limits(command: str) -> None:
    if not command.strip() or "\0" in command:
        raise ToolError("The command is empty or holds a NUL character.")
    if len(command.encode(errors="replace")) > MAX_COMMAND:
        raise ToolError(f"The command is over the limit of {MAX_COMMAND:,} bytes. Write it to a file and run that.")
    if command.count("|") > MAX_PIPES:
        raise ToolError(f"The command is over the limit of {MAX_PIPES:,} `|`. Write it to a file and run that.")


def _without_own_tmp(view: View) -> View:
    """A command on the host sees the machine's `/tmp`, not the session's."""
    return replace(view, sources={path: source for path, source in view.sources.items() if path != TMP})
