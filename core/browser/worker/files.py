"""Receives the files that pages hand out, up to a size."""

import asyncio
import base64
import contextlib
import time
from pathlib import Path
from typing import Any

from playwright.async_api import Download, Error, Page

from .failure import Failure, cause_of

FOLDER = Path("/tmp/downloads")
STARTING = "Download is starting"
"""Playwright's error for an address that turns out to be a file."""
_LOOK_EVERY = 0.05


class Files:
    """The latest download, which waits in the sandbox until the daemon asks for it."""

    def __init__(self, megabytes: int, timeout: float) -> None:
        self._megabytes, self._timeout = megabytes, timeout
        self._receiving: asyncio.Task[tuple[str, Path] | Failure] | None = None
        self._has_begun = asyncio.Event()

    def receive(self, download: Download) -> None:
        earlier = self._receiving
        if earlier and not earlier.cancel() and isinstance(unclaimed := earlier.result(), tuple):
            unclaimed[1].unlink(missing_ok=True)
        self._receiving = asyncio.create_task(self._receive(download))
        self._has_begun.set()

    async def fetch(self, tab: Page, url: str) -> None:
        """Begin to receive the file at this address, through a tab that has no other use."""
        self._has_begun.clear()
        tab.on("download", self.receive)
        errors = await _save_instead_of_showing(tab)
        try:
            await tab.goto(url, wait_until="commit")
        except Error as error:
            if STARTING not in error.message:
                cause = f"the site answered {errors[0]}" if errors else cause_of(error)
                raise Failure(f"The download failed: {cause}.") from None
            await self._has_begun.wait()
        else:
            raise Failure("The download failed: the site gave no file.")

    async def take(self) -> dict[str, str]:
        if self._receiving is None:
            raise Failure("No download is waiting. Give a url, or the ref of a link.")
        received, self._receiving = await self._receiving, None
        if isinstance(received, Failure):
            raise received
        name, path = received
        data = base64.b64encode(path.read_bytes()).decode()
        path.unlink()
        return {"name": name, "data": data}

    async def _receive(self, download: Download) -> tuple[str, Path] | Failure:
        arriving = asyncio.ensure_future(download.path())
        size, grew = 0, time.monotonic()
        try:
            while not arriving.done() and size <= self._megabytes * 2**20:
                await asyncio.wait([arriving], timeout=_LOOK_EVERY)
                if (now := _size_of_unfinished()) != size:
                    size, grew = now, time.monotonic()
                elif time.monotonic() - grew > self._timeout:
                    return Failure(f"The download failed: nothing came for {self._timeout:g} seconds.")
            if arriving.done() and arriving.result().stat().st_size <= self._megabytes * 2**20:
                return download.suggested_filename, arriving.result()
            if arriving.done():
                arriving.result().unlink()
            return Failure(f"The file is over the limit of {self._megabytes} MB (browser.max_download_megabytes).")
        except Error as error:
            return Failure(f"The download failed: {cause_of(error)}.")
        finally:
            if not arriving.done():
                arriving.cancel()
                with contextlib.suppress(Error):
                    await download.cancel()


def _size_of_unfinished() -> int:
    with contextlib.suppress(FileNotFoundError):  # Chromium renames a file once it is whole.
        return max((path.stat().st_size for path in FOLDER.glob("*.crdownload")), default=0)
    return 0


async def _save_instead_of_showing(tab: Page) -> list[int]:
    """Have Chromium download what this tab opens, even a PDF or a picture. The list gets the status of an error."""
    devtools, errors = await tab.context.new_cdp_session(tab), list[int]()

    async def answered(event: dict[str, Any]) -> None:
        status, request = event.get("responseStatusCode", 0), {"requestId": event["requestId"]}
        with contextlib.suppress(Error):  # The tab has closed.
            if status >= 400:
                errors.append(status)
                await devtools.send("Fetch.failRequest", request | {"errorReason": "Aborted"})
            elif 200 <= status < 300:
                headers = _as_attachment(event["responseHeaders"])
                await devtools.send(
                    "Fetch.continueResponse", request | {"responseCode": status, "responseHeaders": headers}
                )
            else:
                await devtools.send("Fetch.continueRequest", request)

    devtools.on("Fetch.requestPaused", answered)
    await devtools.send("Fetch.enable", {"patterns": [{"resourceType": "Document", "requestStage": "Response"}]})
    return errors


def _as_attachment(headers: list[dict[str, str]]) -> list[dict[str, str]]:
    """The name that the site gives the file is kept."""
    dispositions = [header for header in headers if header["name"].lower() == "content-disposition"]
    named = dispositions[0]["value"].partition(";")[2] if dispositions else ""
    others = [header for header in headers if header not in dispositions]
    return [*others, {"name": "Content-Disposition", "value": f"attachment;{named}"}]
