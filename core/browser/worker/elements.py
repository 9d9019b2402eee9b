"""Names a page's elements by refs, describes them for a card, and acts on them."""

import hashlib
import itertools
import json
import re
from dataclasses import dataclass
from typing import Any

from playwright.async_api import ElementHandle, Error, Locator, Page

from .failure import Failure

_REF = re.compile(r"""^( *- '?[\w-]+(?: "(?:[^"\\\n]|\\.)*")?(?: \[[^\]\n]*\])*?) \[ref=(\w+)\]""", re.MULTILINE)
"""A ref at its own place in a line. The page's text may hold what looks like one."""
_STATES = re.compile(r"( \[[^\]]*\])*$")
_FIND_WITHIN = 2000

_DESCRIBE = """element => {
  const link = element.closest('a[href]'), here = element.ownerDocument.location.href;
  const form = element.form instanceof HTMLFormElement ? element.form : null;
  // A field named "action" would take the place of the form's own property.
  const action = form && Object.getOwnPropertyDescriptor(HTMLFormElement.prototype, 'action').get.call(form);
  const scripted = '[onclick], [role=button], [data-method], [data-turbo-method], [hx-post], [hx-delete]';
  const href = typeof link?.href === 'string' ? link.href : '';
  const leadsAway = /^https?:/.test(href) && href.split('#')[0] !== here.split('#')[0];
  const isControl = element.matches('input, button, select, textarea');
  return {
    connected: element.isConnected,
    origin: element.ownerDocument.defaultView?.origin ?? '',
    kind: `${element.localName} ${element.type ?? ''} ${element.name ?? ''} ${href}`,
    text: element.matches('select, textarea') || element.isContentEditable ? '' : (element.innerText ?? ''),
    row: element.closest('tr, li, [role=row], [role=listitem]')?.innerText ?? '',
    link: leadsAway && !isControl && !link.matches(scripted) ? href : '',
    sends_to: form ? (element.hasAttribute('formaction') ? element.formAction : action) : '',
  };
}"""


@dataclass(frozen=True)
class Element:
    """One very node of the page, and what it was when it was found."""

    handle: ElementHandle
    locator: Locator
    label: str
    facts: dict[str, Any]

    def described(self) -> dict[str, str]:
        text = " ".join(self.facts["text"].split())
        label = self.label if '"' in self.label or not text else f"{self.label} {json.dumps(text, ensure_ascii=False)}"
        told = {name: self.facts[name] for name in ("origin", "link", "sends_to")}
        return {"label": label[:300], "digest": digest([self.label, self.facts]), **told}

    async def is_unchanged(self) -> bool:
        """An earlier step may change the text round it, and the page's query, which a form's address may follow."""

        def lasting(facts: dict[str, Any]) -> dict[str, Any]:
            return facts | {"row": "", "sends_to": re.split("[?#]", facts["sends_to"])[0]}

        try:
            now = await self.handle.evaluate(_DESCRIBE)
        except Error:
            return False
        return lasting(now) == lasting(self.facts)

    async def perform(self, do: str, text: str) -> None:
        match do:
            case "click":
                await self.handle.click()
            case "type":
                await self.handle.fill(text)
            case "select":
                await self.handle.select_option(text)
            case "press":
                await self.handle.press(text)


class Refs:
    """Playwright numbers each document's elements from 1. These refs are never used twice, so a stale one fails."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._ours: dict[str, str] = {}

    def forget(self) -> None:
        self._ours = {}

    async def snapshot(self, page: Page) -> str:
        def renamed(found: re.Match[str]) -> str:
            if found[2] not in self._ours:
                self._ours[found[2]] = f"e{next(self._numbers)}"
            return f"{found[1]} [ref={self._ours[found[2]]}]"

        return _REF.sub(renamed, await page.aria_snapshot(mode="ai")).replace(" [cursor=pointer]", "")

    async def find(self, page: Page, refs: list[str]) -> list[Element]:
        """The elements, if each still has the role and the name that its ref was given for."""
        theirs = {ours: theirs for theirs, ours in self._ours.items()}
        located = [await _located(page, ref, theirs.get(ref)) for ref in refs]
        # A new snapshot gives a new ref to an element whose role or name has changed.
        labels = {found[2]: found[1] for found in _REF.finditer(await page.aria_snapshot(mode="ai"))}
        elements = []
        for ref, (locator, handle) in zip(refs, located, strict=True):
            if theirs[ref] not in labels:
                raise _gone(ref)
            label = _STATES.sub("", labels[theirs[ref]]).lstrip(" -'")
            elements.append(Element(handle, locator, label, await handle.evaluate(_DESCRIBE)))
        return elements


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


async def _located(page: Page, ref: str, theirs: str | None) -> tuple[Locator, ElementHandle]:
    locator = page.locator(f"aria-ref={theirs}")
    try:
        if theirs and await locator.count():
            return locator, await locator.element_handle(timeout=_FIND_WITHIN)
    except Error:  # Its frame has gone.
        pass
    raise _gone(ref)


def _gone(ref: str) -> Failure:
    return Failure(f"The page has no element {ref} now, so nothing was done. Read the page again for its refs.")
