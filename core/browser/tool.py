"""The `browser` tool, which takes each call to the part that judges it and carries it out."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import httpx
from pydantic import Field

from ..contracts.calls import ToolSpec
from ..contracts.inbox import Note
from ..contracts.journal import Mark
from ..contracts.store import Ingest, Op
from ..contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from ..pictures.kept import Pictures
from ..sandbox.command_call import Hosts
from ..tools.declare import FunctionTool, tool
from ..tools.names import BROWSER
from .acting import Acting, inspect
from .browsers import NO_PAGE, Browser, Browsers
from .calls import Action, Call, Steps
from .downloads import Downloads
from .judging import part, with_others_logins
from .opening import Opening, web_address
from .parts import shown
from .reach import site_of, web_addresses
from .replies import File, PageText
from .visits import Visits

LOADED = "browser"
"""The mark of a session that has used the browser, and is therefore offered its whole schema."""
_SCREENSHOT = "screenshot.jpg"
_BRIEF = ToolSpec(
    BROWSER,
    "Open a page that needs JavaScript, a login or clicks. More options then appear.",
    {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]},
)


@dataclass(frozen=True)
class Brief(FunctionTool):
    """The same tool with a short schema, which is all that a session pays for until it browses."""

    @cached_property
    def spec(self) -> ToolSpec:
        return _BRIEF


@dataclass(frozen=True)
class BrowserTool:
    """The tool's functions."""

    browsers: Browsers
    visits: Visits
    opening: Opening
    acting: Acting
    downloads: Downloads
    pictures: Pictures
    to_chat: Callable[[Context, str, bytes], Awaitable[Op]]
    """Gives the step that sends a screenshot to the session's chat. Raises `ToolError`."""

    @cached_property
    def whole(self) -> Tool:
        return tool("conditional", inspect=self._assess)(self.browser)

    @cached_property
    def brief(self) -> Tool:
        return Brief(self.browser, BROWSER, "conditional", self._assess)

    async def browser(
        self,
        context: Context,
        action: Action = "open",
        url: str = "",
        ref: str = "",
        steps: Steps = (),
        part: Annotated[int, Field(ge=1)] = 1,
        hosts: Hosts = (),
        send: bool = False,
    ) -> Output:
        """A web browser that keeps logins. Pages come as snapshots, whose refs name elements.

        open and download take a url or a link's ref. download with neither saves the file that a page has handed out.
        read gives the page again, or another part of it. act does steps on one page: put a whole form, with the click
        that submits it, in one call. hosts are further hosts that the page needs. Only you see a screenshot, unless
        send puts it in the chat too.
        """
        call, ops = Call(action, url, ref, steps, part, hosts, send), list[Op]()
        if LOADED not in context.marks:
            ops.append(Ingest(context.session.id, Note((Mark(LOADED, True),))))
        target = await self._target(context, call)
        async with self.browsers.using(context, may_start=target is not None) as browser:
            try:
                output = await self._run(context, browser, call, target)
            except ToolError as error:
                output = Output(str(error), failed=True)
            remarks = [*browser.chromium.take_remarks(), *await self.visits.save(context, browser)]
            await self.visits.note_use(context, browser)
            if browser.visit and not browser.visit.is_limited:
                browser.visit.loaded_from |= browser.chromium.reached()
        return replace(output, content="\n".join([output.content, *remarks]), ops=[*output.ops, *ops])

    async def _assess(self, context: Context, **arguments: Any) -> Assessment:
        call = Call(**arguments)
        await self.visits.now(context)
        if target := await self._target(context, call):
            reading = await self.opening.assess(context, target, call.hosts)
        elif call.action == "act":
            async with self.browsers.using(context) as browser:
                return await self.acting.assess(context, browser, call)
        else:
            reading = await self._assess_looking(context, call)
        return await self.downloads.assess(context, reading) if call.action == "download" else reading

    async def _assess_looking(self, context: Context, call: Call) -> Assessment:
        """For a call that stays with the page that is open."""
        visit, profile = await self.visits.now(context)
        if visit is None:
            raise ToolError(NO_PAGE)
        sites = [site_of(visit.url)] if visit.url else sorted(visit.sites)
        assessment = Assessment(
            "allow",
            "it looks at a page that is open",
            Preview(f"{call.action}: {visit.url or sites[0]}"),
            fingerprint=visit.id,
            read_only=True,
            parts=tuple(part("read", site) for site in sites),
        )
        if visit.profile_id and self.visits.are_others_logins(context, profile):
            return with_others_logins(assessment, sites)
        return assessment

    async def _target(self, context: Context, call: Call) -> httpx.URL | None:
        """The address that the call goes to. To click a plain link is to open its address, and runs no script."""
        if call.url:
            return web_address(call.url)
        is_one_click = [(step.do, step.confirm) for step in call.steps] == [("click", False)]
        if not (call.ref or is_one_click):
            if call.action == "open":
                raise ToolError("Give a url, or the ref of a link.")
            return None
        async with self.browsers.using(context) as browser:
            (element,) = (await inspect(browser, [call.ref or call.steps[0].ref])).elements
        if call.ref and not element.link:
            raise ToolError(f'{call.ref} is not a plain link. Click it with action="act".')
        return web_address(element.link) if element.link else None

    async def _run(self, context: Context, browser: Browser, call: Call, target: httpx.URL | None) -> Output:
        assert context.assessment
        ask = browser.chromium.ask
        if call.action == "download":
            file = await (
                self.opening.go(context, browser, target, call.hosts, "download", File)
                if target
                else ask("download", File, url="")
            )
            return Output(f"Saved {await self.downloads.save(context, file)} ({len(file.data):,} bytes).")
        if call.action == "screenshot":
            file = await ask("screenshot", File)
            picture = await self.pictures.keep(context, _SCREENSHOT, file.data)
            ops = [await self.to_chat(context, _SCREENSHOT, file.data)] if call.send else []
            sent = " It was sent to the chat." if call.send else ""
            return Output(f"This is what the browser shows.{sent}", attachments=(picture,), ops=ops)
        if target:
            page = await self.opening.go(context, browser, target, call.hosts, "open", PageText)
        elif call.action == "act":
            page = await self.acting.run(context, browser, call)
        else:
            page = await ask(call.action, PageText)
        return await self._output(context, browser, page, call.part, is_opened=target is not None)

    async def _output(
        self, context: Context, browser: Browser, page: PageText, number: int, *, is_opened: bool
    ) -> Output:
        visit = browser.visit
        assert visit
        visit.page, visit.url = page, next(iter(web_addresses([page.url])), None)
        text = shown(page, await asyncio.to_thread(context.mask, page.snapshot), number)
        notes = list(page.notes)
        _, profile = await self.visits.now(context)
        if visit.url and not visit.profile_id and profile and site_of(visit.url) in profile.sites:
            notes.append("Another site led here, so the page has no logins. To use them, open its address.")
        lines = [page.fault, text, *(f"[{note}]" for note in notes)]
        ops = await self.opening.links(context, visit) if is_opened else []
        return Output("\n".join(filter(None, lines)), failed=bool(page.fault), ops=ops)
