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
from ..workspace.undo.watched import Watched
from . import protected
from .binding import bind, bound
from .guard import Guards, Held, in_subfolders
from .held import HeldFiles, some_of
from .hints import hint
from .running import RunningCommand, running
from .sandbox import Sandbox
from .view import View, real

MAX_COMMAND = 100_000
"""Bytes. Linux takes no single argument over 128 KiB."""
MAX_PIPES = 3000
"""The parser's time grows with the square of a pipeline's length."""

_USES_GIT = re.compile(r"(?<![\w.-])(\.?git|gh)(?![\w.-])")
_CHANGES_PACKAGES = re.compile(
    r"\b(pip3?|uv|poetry|npm|pnpm|yarn|bun) (install|uninstall|i|ci|add|remove|sync|prune|update|venv)\b| -m venv\b"
    r"|(?<!\S)(rm|mv|cp|ln|sed|find|tee|>) .{0,500}(node_modules|\.venv)|\brm -\S+ (\./)?\.?\*(?!\S)"
)
_LANDLOCK = "Confined by Landlock, a weaker sandbox."


@dataclass(frozen=True, slots=True)
class CommandCall:
    command: str
    network: bool = False
    host: bool = False
    secrets: Sequence[str] = ()
    background: bool = False


@dataclass(frozen=True)
class Commands:
    sandbox: Sandbox
    recorder: Recorder
    guards: Guards
    held_files: HeldFiles

    def assess(self, context: Context, request: CommandCall) -> Assessment:
        self._check(request)
        kind, view = self.sandbox.backend.kind, self.sandbox.files(context)
        confined = self._confined(request)
        judged = judge(
            request.command, view.workspace, self.sandbox.user_home, exposed=not confined or bool(request.secrets)
        )
        widens = (*["network"] * request.network, *["host"] * request.host, *(f"secret:{n}" for n in request.secrets))
        seen = Assessment(
            "ask",
            preview=Preview(request.command, "bash"),
            widens=widens,
            unconfined=not confined,
            parts=judged.parts if judged.literal else None,
        )
        if judged.block:
            return replace(seen, action="block", reason=judged.block)
        if judged.read_only and confined and not widens and not request.background:
            return replace(seen, action="allow", reason="it only reads, in a read-only sandbox", read_only=True)
        if MASK.search(request.command):
            raise ToolError("The command holds a masked secret, not the real value. Ask for it by name with `secrets`.")
        guarded = protected.protected_paths(view.workspace, self.sandbox.agent_dirs)
        opened = protected.named_by(request.command, judged.parts, view.workspace, guarded)
        text, named = protected.changing_text(request.command, judged.parts), list(map(view.name, opened))
        git = bool(_USES_GIT.search(text)) or any(".git" in path.parts for path in opened)
        lasting = self._why_lasting(view, request, text, git)
        warnings = [
            "No sandbox: it runs on the host, with all of Sayso's own rights." if not confined else "",
            "It can use the network." if request.network and confined else "",
            f"It is given the secrets {', '.join(request.secrets)}." if request.secrets else "",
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
            seen = bound(seen, bind(request.command, view, self.sandbox.user_home), view, context.mask)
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
        self, context: Context, request: CommandCall, notes: list[str], flood: int | None
    ) -> AsyncIterator[RunningCommand]:
        """When the block is over, so is the command, and `notes` has what the model should know besides its output."""
        passed = context.assessment
        assert passed is not None
        view = await asyncio.to_thread(self._view, context, request)
        async with contextlib.AsyncExitStack() as stack:
            if not passed.read_only:
                _, git, *named = json.loads(passed.fingerprint)
                lasting = list(self._remains(request, passed))
                await stack.enter_async_context(
                    self.recorder.unrecorded(context, view, lasting, background=True)
                    if request.background
                    else self.recorder.command(context, view, lasting)
                )
                approved = [view.workspace / name for name in named]
                names = protected.INSTRUCTIONS if protected.checks_out(passed.parts) else [p.name for p in approved]
                opened = [*approved, *in_subfolders(view.workspace, names)]
                await stack.enter_async_context(self.guards.allowing(opened))
                if passed.guarded:
                    watched, mounted = await asyncio.to_thread(self._protect, view, request, approved, git)
                    held: list[Held] = []
                    stack.push_async_callback(self._tell_of, view, held, notes)
                    guarding = self.guards.guarding(view, chat_of(context), watched, mounted, held)
                    await stack.enter_async_context(guarding)
            kind = self.sandbox.backend.kind if self._confined(request) else "none"
            launcher = self.sandbox.launcher(view, stack.enter_context(contextlib.ExitStack()), kind)
            env = self._environment(view, request)
            if self._confined(request):
                # Under Landlock, a program that can't be run would still shadow the system's own.
                env["PATH"] = (
                    ":".join(d for d in env["PATH"].split(":") if view.access(real(d)) != "hidden") or os.defpath
                )
            if passed.files:  # Once more, because the copy for /undo can take seconds.
                now = await asyncio.to_thread(
                    bind, request.command, self.sandbox.files(context), self.sandbox.user_home
                )
                if passed.files not in (now.digest, now.code):
                    raise ToolError("A file that the command names changed just now, so it did not run.")
            bash, stdin = self.sandbox.bash, request.background
            job = running(launcher, bash, request.command, view.workspace, env, flood=flood, stdin=stdin)
            yield await stack.enter_async_context(job)

    async def hint(self, context: Context, request: CommandCall, output: str) -> str:
        """What to ask for, if the output shows that the sandbox stood in the way."""
        if not self._confined(request):
            return ""
        view = await asyncio.to_thread(self._view, context, request)
        return await asyncio.to_thread(hint, request.command, output, view, self.sandbox.path)

    def _confined(self, request: CommandCall) -> bool:
        return self.sandbox.backend.kind != "none" and not request.host

    def _view(self, context: Context, request: CommandCall) -> View:
        read_only = context.assessment and context.assessment.read_only
        return self.sandbox.commands(context, write=not read_only, network=request.network)

    def _check(self, request: CommandCall) -> None:
        if not request.command.strip() or "\0" in request.command:
            raise ToolError("The command is empty or holds a NUL character.")
        if len(request.command.encode(errors="replace")) > MAX_COMMAND:
            raise ToolError(f"The command is over the limit of {MAX_COMMAND:,} bytes. Write it to a file and run that.")
        if request.command.count("|") > MAX_PIPES:
            raise ToolError(f"The command is over the limit of {MAX_PIPES:,} `|`. Write it to a file and run that.")
        lendable = self.sandbox.config.settings.sandbox.secrets
        for name in request.secrets:
            if name not in lendable:
                raise ToolError(
                    f"{name} can't be lent. The config's sandbox.secrets lists: {', '.join(lendable) or 'none'}."
                )
            if name not in self.sandbox.config.env:
                raise ToolError(f"{name} is set neither in .env nor in Sayso's environment.")

    def _environment(self, view: View, request: CommandCall) -> dict[str, str]:
        config = self.sandbox.config
        passed = ("USER", "TZ", *config.settings.sandbox.env, *request.secrets)
        path = self.sandbox.trusted_path(view.workspace) if request.host or request.secrets else self.sandbox.path
        fixed = {"PATH": path, "HOME": str(self.sandbox.user_home), "LANG": "C.UTF-8", "TERM": "dumb"}
        unattended = {"PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
        zone = config.settings.schedules.timezone
        local = {"TZ": zone.key} if zone else {}
        return fixed | unattended | {name: config.env[name] for name in passed if name in config.env} | local

    def _why_lasting(self, view: View, request: CommandCall, changing: str, git: bool) -> str:
        if request.background:
            return "it runs in the background"
        if git:
            return "git's history is left as it is"
        if _CHANGES_PACKAGES.search(changing):
            return "no copy is kept of .venv or node_modules"
        if self.sandbox.config.settings.sandbox.writable:
            return "it can write outside the workspace"
        if (listing := Watched(view).survey(self.recorder.settings)) is None:
            return "the workspace is over the limits in [undo]"
        own = ((path, status) for path, status in listing if status.st_uid == os.geteuid())
        if any(not (stat.S_ISLNK(status.st_mode) or is_readable(path, status)) for path, status in own):
            return "no copy can be made of files that can't be read"
        held = {str(git.parent) for git in protected.repositories(view.workspace)}
        nested = (path for path, status in listing if stat.S_ISDIR(status.st_mode) and path not in held)
        return "the workspace has nested repositories" if any(os.path.isdir(f"{p}/.git") for p in nested) else ""

    def _remains(self, request: CommandCall, passed: Assessment) -> Iterator[str]:
        """What `/undo` must say that it left, as far as that is known before the command runs."""
        if request.background:
            yield remains.BACKGROUND
        if not self._confined(request):
            yield remains.HOST
        elif self.sandbox.config.settings.sandbox.writable:
            yield remains.WRITABLE
        if request.network:
            yield remains.NETWORK
        if remains.PUSHING.search(protected.changing_text(request.command, passed.parts)):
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
        self, view: View, request: CommandCall, approved: Sequence[Path], git: bool
    ) -> tuple[list[Path], set[Path]]:
        """Make the other protected paths read-only in `view`. Returns those that no mount holds, and the rest."""
        paths = protected.protected_paths(view.workspace, self.sandbox.agent_dirs)
        locked = [path for path in paths if path not in approved and view.access(path) == "write"]
        if self.sandbox.backend.kind == "bubblewrap" and not request.host:
            # Undo leaves git's history alone, so a command that has nothing to do with git must do so too.
            history = [] if git else protected.repositories(view.workspace)
            held = [p for p in (*locked, *history) if p.exists() and real(p) == p and view.access(p) == "write"]
            view.layers.update(dict.fromkeys(held, "read"))
        watched = [path for path in locked if view.access(path) == "write"]
        watched += {path.parent for path in watched if path.parent.name == ".git"}
        return watched, set(locked) - set(watched)
