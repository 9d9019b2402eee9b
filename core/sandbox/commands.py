"""Assesses a command and runs it on exactly those terms. `shell` and `process` share it."""

import asyncio
import contextlib
import json
import os
import re
import stat
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..contracts.store import StoreError
from ..contracts.tools import Assessment, Context, Preview, ToolError
from ..secrets.masking import MASK
from ..shell.judge import judge
from ..workspace.undo import remains
from ..workspace.undo.recorder import Recorder, chat_of
from ..workspace.undo.trees import is_readable
from ..workspace.undo.watched import TrackedFiles
from . import protected
from .binding import bind, bound
from .guard import Guards, Held, in_subfolders
from .held import HeldFiles, some_of
from .hints import hint
from .running import RunningCommand, running
from .sandbox import Sandbox
from .view import View, real

MAX_COMMAND = 100_000
"""The most bytes in a command. Linux takes no single argument over 128 KiB."""
MAX_PIPES = 3000
"""The most `|` characters in a command. The parser's time grows with the square of a pipeline's length."""

_USES_GIT = re.compile(r"(?<![\w.-])(\.?git|gh)(?![\w.-])")
_CHANGES_PACKAGES = re.compile(
    r"\b(pip3?|uv|poetry|npm|pnpm|yarn|bun) (install|uninstall|i|ci|add|remove|sync|prune|update|venv)\b| -m venv\b"
    r"|(?<!\S)(rm|mv|cp|ln|sed|find|tee|>) .{0,500}(node_modules|\.venv)|\brm -\S+ (\./)?\.?\*(?!\S)"
)
_LANDLOCK = "Confined by Landlock, a weaker sandbox."


@dataclass(frozen=True, slots=True)
class CommandCall:
    """A command that a tool call wants run, with the ways in which it asks to leave the sandbox."""

    command: str
    network: bool = False
    host: bool = False
    secrets: Sequence[str] = ()
    background: bool = False

    @property
    def widens(self) -> tuple[str, ...]:
        """The ways in which it leaves the sandbox, as `Assessment.widens` names them."""
        ways = []
        if self.network:
            ways.append("network")
        if self.host:
            ways.append("host")
        ways += [f"secret:{name}" for name in self.secrets]
        return tuple(ways)


@dataclass(frozen=True)
class CommandRunner:
    """Assesses shell commands for the gate, and runs each on the terms that the gate passed."""

    sandbox: Sandbox
    recorder: Recorder
    guards: Guards
    held_files: HeldFiles

    def assess(self, context: Context, call: CommandCall) -> Assessment:
        """What the command would do, and so whether it is blocked, runs unasked or needs a card."""
        self._check(call)
        kind, view = self.sandbox.backend.kind, self.sandbox.files(context)
        confined = self._confined(call)
        judged = judge(call.command, view.workspace, self.sandbox.user_home, exposed=not confined or bool(call.secrets))
        widens = call.widens
        seen = Assessment(
            "ask",
            preview=Preview(call.command, "bash"),
            widens=widens,
            unconfined=not confined,
            parts=judged.parts if judged.literal else None,
        )
        if judged.block:
            return replace(seen, action="block", reason=judged.block)
        if judged.read_only and confined and not widens and not call.background:
            return replace(seen, action="allow", reason="it only reads, in a read-only sandbox", read_only=True)
        if MASK.search(call.command):
            raise ToolError("The command holds a masked secret, not the real value. Ask for it by name with `secrets`.")
        guarded = protected.protected_paths(view.workspace, self.sandbox.agent_dirs)
        opened = protected.named_by(call.command, judged.parts, view.workspace, guarded)
        text, named = protected.changing_text(call.command, judged.parts), list(map(view.name, opened))
        git = bool(_USES_GIT.search(text)) or any(".git" in path.parts for path in opened)
        lasting = self._why_lasting(view, call, text, git)
        warnings = [
            "No sandbox: it runs on the host, with all of Sayso's own rights." if not confined else "",
            "It can use the network." if call.network and confined else "",
            f"It is given the secrets {', '.join(call.secrets)}." if call.secrets else "",
            protected.warning(named) if named else "",
            _LANDLOCK if confined and kind == "landlock" else "",
            f"/undo can't revert all of it: {lasting}." if lasting and confined else "",
        ]
        if widens:
            reason = "it reaches beyond the sandbox"
        elif not confined:
            reason = "there is no sandbox"
        else:
            reason = "it isn't fully understood" if judged.parts is None else "it may change something"
        if widens or not confined:
            seen = bound(seen, bind(call.command, view, self.sandbox.user_home), view, context.mask)
        return replace(
            seen,
            reason=reason,
            warnings=(*filter(None, warnings), *seen.warnings),
            fingerprint=json.dumps([kind, git, *named]),
            protected=bool(named),
            revertible=kind == "bubblewrap" and not (widens or lasting),
        )

    @contextlib.asynccontextmanager
    async def run(
        self, context: Context, call: CommandCall, notes: list[str], flood: int | None
    ) -> AsyncIterator[RunningCommand]:
        """Start a command that has passed the gate. It is stopped after `flood` bytes of output.

        When the block is over, so is the command, and `notes` has what the model should know besides its output.
        """
        passed = context.assessment
        assert passed is not None
        view = await asyncio.to_thread(self._view, context, call)
        async with contextlib.AsyncExitStack() as stack:
            if not passed.read_only:
                await self._record_and_guard(stack, context, call, view, notes)
            kind = self.sandbox.backend.kind if self._confined(call) else "none"
            launcher = self.sandbox.launcher(view, stack.enter_context(contextlib.ExitStack()), kind)
            env = self._environment(view, call)
            if self._confined(call):
                # Under Landlock, a program that can't be run would still shadow the system's own.
                env["PATH"] = (
                    ":".join(d for d in env["PATH"].split(":") if view.access(real(d)) != "hidden") or os.defpath
                )
            if passed.files:  # Once more, because the copy for /undo can take seconds.
                now = await asyncio.to_thread(bind, call.command, self.sandbox.files(context), self.sandbox.user_home)
                if passed.files not in (now.digest, now.code):
                    raise ToolError("A file that the command names changed just now, so it did not run.")
            bash, stdin = self.sandbox.bash, call.background
            started = running(launcher, bash, call.command, view.workspace, env, flood=flood, stdin=stdin)
            yield await stack.enter_async_context(started)

    async def _record_and_guard(
        self, stack: contextlib.AsyncExitStack, context: Context, call: CommandCall, view: View, notes: list[str]
    ) -> None:
        """Until `stack` closes, record changes for `/undo`, and guard the protected files that were not approved."""
        passed = context.assessment
        assert passed is not None
        _, git, *named = json.loads(passed.fingerprint)
        lasting = list(self._remains(call, passed))
        if call.background:
            await stack.enter_async_context(self.recorder.unrecorded(context, view, lasting, background=True))
        else:
            await stack.enter_async_context(self.recorder.command(context, view, lasting))
        approved = [view.workspace / name for name in named]
        names = protected.INSTRUCTIONS if protected.checks_out(passed.parts) else [p.name for p in approved]
        opened = [*approved, *in_subfolders(view.workspace, names)]
        await stack.enter_async_context(self.guards.allowing(opened))
        if passed.guarded:
            watched, mounted = await asyncio.to_thread(self._protect, view, call, approved, git)
            held: list[Held] = []
            stack.push_async_callback(self._tell_of, view, held, notes)
            await stack.enter_async_context(self.guards.guarding(view, chat_of(context), watched, mounted, held))

    async def hint(self, context: Context, call: CommandCall, output: str) -> str:
        """What to ask for, if the output shows that the sandbox stood in the way."""
        if not self._confined(call):
            return ""
        view = await asyncio.to_thread(self._view, context, call)
        return await asyncio.to_thread(hint, call.command, output, view, self.sandbox.path)

    def _confined(self, call: CommandCall) -> bool:
        """Whether a sandbox will stand round the command."""
        return self.sandbox.backend.kind != "none" and not call.host

    def _view(self, context: Context, call: CommandCall) -> View:
        read_only = context.assessment and context.assessment.read_only
        return self.sandbox.commands(context, write=not read_only, network=call.network)

    def _check(self, call: CommandCall) -> None:
        """Raise `ToolError` if the command is over a limit, or asks for a secret that can't be lent."""
        if not call.command.strip() or "\0" in call.command:
            raise ToolError("The command is empty or holds a NUL character.")
        if len(call.command.encode(errors="replace")) > MAX_COMMAND:
            raise ToolError(f"The command is over the limit of {MAX_COMMAND:,} bytes. Write it to a file and run that.")
        if call.command.count("|") > MAX_PIPES:
            raise ToolError(f"The command is over the limit of {MAX_PIPES:,} `|`. Write it to a file and run that.")
        lendable = self.sandbox.config.settings.sandbox.secrets
        for name in call.secrets:
            if name not in lendable:
                raise ToolError(
                    f"{name} can't be lent. The config's sandbox.secrets lists: {', '.join(lendable) or 'none'}."
                )
            if name not in self.sandbox.config.env:
                raise ToolError(f"{name} is set neither in .env nor in Sayso's environment.")

    def _environment(self, view: View, call: CommandCall) -> dict[str, str]:
        config = self.sandbox.config
        passed = ("USER", "TZ", *config.settings.sandbox.env, *call.secrets)
        path = self.sandbox.trusted_path(view.workspace) if call.host or call.secrets else self.sandbox.path
        fixed = {"PATH": path, "HOME": str(self.sandbox.user_home), "LANG": "C.UTF-8", "TERM": "dumb"}
        unattended = {"PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
        zone = config.settings.schedules.timezone
        local = {"TZ": zone.key} if zone else {}
        return fixed | unattended | {name: config.env[name] for name in passed if name in config.env} | local

    def _why_lasting(self, view: View, call: CommandCall, changing: str, git: bool) -> str:
        """Why `/undo` won't be able to revert all that the command does. Empty if it will."""
        if call.background:
            return "it runs in the background"
        if git:
            return "git's history is left as it is"
        if _CHANGES_PACKAGES.search(changing):
            return "no copy is kept of .venv or node_modules"
        if self.sandbox.config.settings.sandbox.writable:
            return "it can write outside the workspace"
        if (listing := TrackedFiles(view).survey(self.recorder.settings)) is None:
            return "the workspace is over the limits in [undo]"
        own = ((path, status) for path, status in listing if status.st_uid == os.geteuid())
        if any(not (stat.S_ISLNK(status.st_mode) or is_readable(path, status)) for path, status in own):
            return "no copy can be made of files that can't be read"
        held = {str(git.parent) for git in protected.repositories(view.workspace)}
        nested = (path for path, status in listing if stat.S_ISDIR(status.st_mode) and path not in held)
        return "the workspace has nested repositories" if any(os.path.isdir(f"{p}/.git") for p in nested) else ""

    def _remains(self, call: CommandCall, passed: Assessment) -> Iterator[str]:
        """What `/undo` must say that it left, as far as that is known before the command runs."""
        if call.background:
            yield remains.BACKGROUND
        if not self._confined(call):
            yield remains.HOST
        elif self.sandbox.config.settings.sandbox.writable:
            yield remains.WRITABLE
        if call.network:
            yield remains.NETWORK
        if remains.PUSHING.search(protected.changing_text(call.command, passed.parts)):
            yield remains.PUSHES

    async def _tell_of(self, view: View, held: Sequence[Held], notes: list[str]) -> None:
        for found in held:
            notes.append(
                f"[Protected, so put back as before: {some_of(view, found)}. A card asks an owner whether the change "
                "is wanted. Next time, use write_file or name the path in the command.]"
            )
        with contextlib.suppress(StoreError):  # It is asked about after the next command, or at the next start.
            await self.held_files.ask()

    def _protect(
        self, view: View, call: CommandCall, approved: Sequence[Path], git: bool
    ) -> tuple[list[Path], set[Path]]:
        """Make the other protected paths read-only in `view`. Returns those that no mount holds, and the rest."""
        paths = protected.protected_paths(view.workspace, self.sandbox.agent_dirs)
        locked = [path for path in paths if path not in approved and view.access(path) == "write"]
        if self.sandbox.backend.kind == "bubblewrap" and not call.host:
            # Undo leaves git's history alone, so a command that has nothing to do with git must do so too.
            history = [] if git else protected.repositories(view.workspace)
            held = [p for p in (*locked, *history) if p.exists() and real(p) == p and view.access(p) == "write"]
            view.layers.update(dict.fromkeys(held, "read"))
        watched = [path for path in locked if view.access(path) == "write"]
        watched += {path.parent for path in watched if path.parent.name == ".git"}
        return watched, set(locked) - set(watched)
