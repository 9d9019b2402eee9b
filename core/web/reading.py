"""The work of `web_fetch`: follows an address to its end, and gives the model the part that it asked for."""

import asyncio
from dataclasses import replace

import httpx

from ...config.network import Network
from ...config.web import WebSettings
from ..contracts.tools import Assessment, Context, Output, ToolError
from ..loop.advance import load
from ..loop.engine import Engine
from ..tools.names import BROWSER
from ..workspace.documents.documents import Documents
from ..workspace.documents.excerpt import Wanted
from ..workspace.documents.formats import MAX_BYTES as MAX_DOCUMENT
from ..workspace.documents.recent import Recent
from .addresses import site
from .fetch import MAX_BYTES, Page, fetch, file_name
from .sources import UrlSource, UrlSources, note_links

MAX_REDIRECTS = 10
MAX_TEXT = 200_000
"""The most characters of a page's text that are given back."""
_HELD = "the document was fetched already, so nothing is sent"
_THE_REST = "For the rest, download it with the shell."


class WebReader:
    """Holds a fetched document for a while, so that each further part needs no download and no card."""

    def __init__(
        self, engine: Engine, settings: WebSettings, network: Network, sources: UrlSources, documents: Documents
    ) -> None:
        self._engine, self._settings, self._sources, self._documents = engine, settings, sources, documents
        self._network = network
        self._held = Recent[tuple[str, bytes]](MAX_DOCUMENT)

    async def assess(self, context: Context, url: httpx.URL, wanted: Wanted) -> Assessment:
        assessment = await self._sources.assess(context, url)
        if wanted != Wanted() and self._held.get(_key(context, url)):
            return replace(assessment, action="allow", reason=_HELD, warnings=())
        return assessment

    async def read(self, context: Context, url: httpx.URL, wanted: Wanted) -> Output:
        assert context.assessment is not None
        if context.assessment.reason == _HELD:
            if not (held := self._held.get(_key(context, url))):
                raise ToolError("The document is no longer held. Call again to fetch it anew.")
            return await self._documents.read(context, *held, wanted)
        target, page = await self._follow(url, is_composed=context.assessment.action != "allow")
        if page.moved_to:
            return Output(f"The page redirects to another site. To read it, fetch {page.moved_to}")
        if page.file and page.file.kind == "picture":
            return await self._documents.look_at(context, file_name(target), page.file.data)
        if page.file:
            self._held.put(_key(context, url), (file_name(target), page.file.data), len(page.file.data))
            output = await self._documents.read(context, file_name(target), page.file.data, wanted)
        else:
            text = await asyncio.to_thread(_shown, context, page, wanted.line)
            output = Output(f"{text}\n\n{await self._about_scripts(context)}".strip() if page.needs_scripts else text)
        if context.assessment.reason not in (UrlSource.WORDS, UrlSource.SEARCH):
            return output
        return replace(output, ops=[await asyncio.to_thread(note_links, context, target, output.content)])

    async def _follow(self, first: httpx.URL, *, is_composed: bool) -> tuple[httpx.URL, Page]:
        """The last address that was fetched, and what it gave."""
        target = first
        try:
            async with asyncio.timeout(self._settings.timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    page = await fetch(target, self._settings, self._network)
                    # A granted host's open redirect would pass what the model wrote to any other, even by a lookup.
                    if page.moved_to is None or (is_composed and site(page.moved_to.host) != site(first.host)):
                        return target, page
                    target = page.moved_to
        except TimeoutError:
            raise ToolError(f"{target.host} took over {self._settings.timeout:g} seconds.") from None
        raise ToolError(f"The page redirects over {MAX_REDIRECTS} times.")

    async def _about_scripts(self, context: Context) -> str:
        run = await load(self._engine, context.session.id)
        if run and BROWSER in await run.tools():
            way = "Open it with the browser tool."
        else:
            way = "To read it, this agent needs Sayso's browser extra, which an owner can install and offer."
        return f"[The page has little or no text, and seems to need JavaScript. {way}]"


def _key(context: Context, url: httpx.URL) -> tuple[str, str, str]:
    return context.session.id, context.person.id, str(url.copy_with(fragment=None))


def _shown(context: Context, page: Page, line: int) -> str:
    *skipped, text = context.mask(page.text).split("\n", line - 1)
    if len(skipped) < line - 1:
        raise ToolError(f"The page has only {len(skipped) + 1:,} lines.")
    if len(text) > MAX_TEXT:
        breaks = text.count("\n", 0, MAX_TEXT)
        rest = f"Next: line={line + breaks}" if breaks else _THE_REST
        return f"{text[:MAX_TEXT]}\n\n[Cut after {MAX_TEXT:,} characters. {rest}]"
    if page.is_cut:
        return f"{text}\n\n[Cut: only the page's first {MAX_BYTES:,} bytes were read. {_THE_REST}]"
    return text
