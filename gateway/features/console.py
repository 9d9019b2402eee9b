"""Adds the console's chat as a channel, and /console, which gives a sign-in link."""

from ...channels.web.adapter import Web
from ..console.chat.transcript import StoredTranscript
from ..console.greeting import why_no_link
from ..console.signins import SignIns
from ..daemon.app import App
from ..http.endpoint import find_daemon
from ..inbound.commands import Answer, Invocation


def install(app: App) -> None:
    settings = app.settings.http
    if not settings.console:
        return
    app.channels.append(Web(StoredTranscript(app)))
    signins = SignIns(app.engine, settings)

    @app.commands.add("console", "Get a sign-in link for the web console", "[signout]", owners_only=True)
    async def console(call: Invocation) -> Answer:
        if call.text.strip().lower() == "signout":
            ops = await signins.end_all(app.people.aliases(call.person.id))
            return Answer("You are signed out of the console in every browser.", ops)
        if call.text.strip():
            return Answer("Write `/console` for a link, or `/console signout` to sign out everywhere.")
        if not call.address.private:
            return Answer("Anyone here could use the link, so ask me in a private chat.")
        if reason := why_no_link(app.config):
            return Answer(reason)
        daemon = find_daemon(app.home)
        link, ops = await signins.link(call.person, daemon.url if daemon else "")
        minutes = f"{settings.link_expires / 60:.3g}"
        reach = "" if settings.public_url else " To open it on another machine, set `http.public_url`."
        fleeting = " This chat doesn't keep it, so copy it now." if call.address.platform == Web.name else ""
        about = f"This signs you in once, within {minutes} minutes. Don't share it.{fleeting}{reach}"
        return Answer(f"<{link}>\n\n{about}", ops)
