"""Takes secrets out of a message before anything is stored or clipped, since clipping could cut one in two."""

from dataclasses import replace

from ...channels.protocol import Inbound
from ...core.contracts.sessions import Session
from ..console.signins import hide_links
from ..daemon.app import App


def masked(app: App, text: str) -> str:
    """Without the secrets that the whole daemon knows, and without sign-in links."""
    return hide_links(app.engine.secrets.text(text))


async def masked_for(app: App, session: Session, message: Inbound) -> Inbound:
    """Without the secrets of the session's workspace too. A title, a job's text and an edit are stored by no turn."""
    engine = app.engine
    if not (agent := engine.agents.get(session.agent)):
        return message
    mask = (await engine.with_secrets_of(session, agent.workspace_of(session), engine.secrets)).text
    return replace(message, text=mask(message.text), quote=mask(message.quote))
