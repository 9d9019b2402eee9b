"""Has the loop find the secrets in each session's workspace and draft, so that it can mask them."""

import asyncio
import contextlib
from pathlib import Path

from ...core.contracts.sessions import Session
from ...core.contracts.tools import ToolError
from ...core.drafts.folders import DISPLACED, DraftFolder
from ...core.sandbox.view import TMP
from ...core.secrets.masking import Secrets
from ...core.secrets.workspace import secrets_in
from ..daemon.app import App

_HEAD_START = 2.0
"""The most seconds for which the start waits for the first search of the workspaces that the config names."""


def install(app: App) -> None:
    sandbox, home = app.sandbox, app.config.home

    def find_secrets(session: Session, workspace: Path) -> Secrets:
        view, draft = sandbox.files_in(workspace), DraftFolder.of(home, session)
        drafted = {view.workspace: draft.layer, TMP: draft.scratch, DISPLACED: draft.displaced}
        return secrets_in(view, home, sandbox.indexes, drafted)

    def search_ahead() -> None:
        for workspace in {agent.workspace for agent in app.engine.agents.values() if agent.workspace}:
            with contextlib.suppress(ToolError, OSError):  # The first call there reports it.
                view = sandbox.files_in(workspace)
                secrets_in(view, home, sandbox.indexes, {})
                sandbox.repositories(view.workspace)

    async def start() -> None:
        """Only the first search of a workspace costs by its size, so no turn should have to make it."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(search_ahead), _HEAD_START)

    async def close() -> None:
        await asyncio.to_thread(sandbox.indexes.close)

    app.engine.find_secrets = find_secrets
    app.hooks.on_start.add(start)
    app.hooks.on_close.add(close)
