"""Clicking and typing: the card that shows the steps, and what binds its approval to the very page."""

import json
from dataclasses import dataclass

import httpx

from ...config.hosts import Host
from ..contracts.tools import Assessment, Context, Preview, ToolError
from ..pictures.kept import Pictures
from ..secrets.masking import MASK
from ..text.markup import clip
from .browsers import NO_PAGE, Browser
from .calls import Call, Step
from .judging import fingerprint, listed, part, with_hosts, with_others_logins
from .profiles import Profile, approved_for
from .reach import beyond, host_of, own_hosts, site_of, web_addresses
from .replies import Element, Inspection, PageText
from .visit import Visit
from .visits import Visits

_CHANGES_ASKED_ABOUT = 2
"""How many cards a page's changing text can outdate. With a ticker on it, a page could otherwise never be acted on."""
_RESTLESS = "The page's text keeps changing, so this holds for these elements, whatever the rest of it says by then."


async def inspect(
    browser: Browser, refs: list[str], *, with_picture: bool = False, with_content: bool = False
) -> Inspection:
    seen = await browser.chromium.ask(
        "inspect", Inspection, refs=refs, with_picture=with_picture, with_content=with_content
    )
    if len(seen.elements) != len(refs):
        raise ToolError("The browser described other elements than it was asked about.")
    return seen


@dataclass(frozen=True, slots=True)
class _Plan:
    """What some steps would touch, on the page as it is now."""

    visit: Visit
    seen: Inspection
    profile: Profile | None

    @property
    def places(self) -> list[httpx.URL]:
        """The address of the page, and the origins of the frames that hold the elements."""
        places = web_addresses([self.seen.url, *(element.origin for element in self.seen.elements)])
        if not places:
            raise ToolError("This page belongs to no site, so nothing can be done on it. Open a url.")
        return places

    @property
    def sites(self) -> list[str]:
        return list(dict.fromkeys(map(site_of, self.places)))

    @property
    def own(self) -> set[Host]:
        return {host for place in self.places for host in own_hosts(place)}

    @property
    def approved(self) -> set[Host]:
        """What the page may reach with typed text in it, without a further say-so."""
        return (
            self.own | approved_for(self.profile, self.sites) | (self.visit.hosts if self.visit.is_limited else set())
        )

    @property
    def offered(self) -> set[Host]:
        """The other hosts that the page has loaded from or that its forms are sent to, and which are not approved."""
        forms = web_addresses(element.sends_to for element in self.seen.elements)
        loaded_from = set() if self.visit.is_limited else self.visit.loaded_from
        return beyond([*loaded_from, *map(host_of, forms)], self.approved)

    @property
    def digests(self) -> list[str]:
        return [element.digest for element in self.seen.elements]

    @property
    def fingerprint(self) -> str:
        """A new browser has a new visit, so no card outlives the page that it showed."""
        return fingerprint(self.visit.id, self.seen.url, self.sites, self.digests, sorted(map(str, self.offered)))


@dataclass(frozen=True)
class Acting:
    """Judges steps, and carries them out."""

    visits: Visits
    pictures: Pictures

    async def assess(self, context: Context, browser: Browser, call: Call) -> Assessment:
        if any(MASK.search(step.text) for step in call.steps):
            raise ToolError("The text holds a masked secret, not the real value. The browser can't type secrets.")
        plan = await self._plan(context, browser, call, is_for_card=True)
        contents = plan.visit.contents.setdefault(context.call.arguments, [])
        if plan.seen.content not in contents[-1:]:
            contents.append(plan.seen.content)
        is_restless = len(contents) > _CHANGES_ASKED_ABOUT
        steps = zip(call.steps, plan.seen.elements, strict=True)
        lines = [f"{number}. {_in_words(*step, plan.sites[0])}" for number, step in enumerate(steps, 1)]
        body = "\n".join([clip(plan.seen.url, 500), *lines]) + listed(plan.offered)
        picture = await self.pictures.keep(context, "page.jpg", plan.seen.picture) if plan.seen.picture else None
        assessment = Assessment(
            "ask",
            "it acts on a page",
            Preview(body, title=f"act on {', '.join(plan.sites)}", picture=picture),
            warnings=(_RESTLESS,) if is_restless else (),
            fingerprint=f"{plan.fingerprint} {'' if is_restless else plan.seen.content}",
            parts=tuple(part("act", site) for site in plan.sites),
        )
        # A site without its logins counts too, since a new login there would take their place.
        has_logins = plan.visit.profile_id or (plan.profile and not plan.profile.sites.isdisjoint(plan.sites))
        if has_logins and self.visits.are_others_logins(context, plan.profile):
            assessment = with_others_logins(assessment, plan.sites)
        return with_hosts(assessment, self.visits.to_ask_for(context, call.hosts, plan.approved), plan.sites[0])

    async def run(self, context: Context, browser: Browser, call: Call) -> PageText:
        assert context.assessment
        plan = await self._plan(context, browser, call, is_for_card=False)
        visit, named = plan.visit, set(map(Host.parse, call.hosts))
        visit.contents.clear()
        if not context.assessment.fingerprint.startswith(plan.fingerprint):
            raise ToolError("The page changed just now, so nothing was done. Read it again.")
        # A grant is for the site. Only a card has shown the other hosts to someone.
        shown = plan.offered | named if context.card_id else set()
        visit.limit(plan.sites, plan.approved | shown)
        visit.named |= named
        await self.visits.enrol(context, visit, plan.sites, plan.own, shown)
        await self.visits.connect(context, browser, afresh=False)
        steps = [step.model_dump() for step in call.steps]
        try:
            return await browser.chromium.ask("act", PageText, steps=steps, digests=plan.digests)
        except ToolError as error:
            if browser.is_running:
                raise
            raise ToolError(f"{error} The steps may or may not have been done. Check before you repeat them.") from None

    async def _plan(self, context: Context, browser: Browser, call: Call, *, is_for_card: bool) -> _Plan:
        visit, profile = await self.visits.now(context)
        if visit is None:
            raise ToolError(NO_PAGE)
        # The requester sees the card too, before anyone has let them look at the page.
        may_look = not (visit.profile_id and self.visits.are_others_logins(context, profile))
        refs = [step.ref for step in call.steps]
        seen = await inspect(browser, refs, with_picture=is_for_card and may_look, with_content=is_for_card)
        return _Plan(visit, seen, profile)


def _in_words(step: Step, element: Element, site: str) -> str:
    """The text is quoted whole and on one line, so that it can't pass for another step."""
    text = json.dumps(step.text, ensure_ascii=False)
    frames = [frame for frame in map(site_of, web_addresses([element.origin])) if frame != site]
    label = element.label + "".join(f", in a frame of {frame}" for frame in frames)
    words = {
        "click": f"Click {label}",
        "type": f"Type {text} into {label}",
        "select": f"Select {text} in {label}",
        "press": f"Press {step.text} in {label}",
    }[step.do]
    if step.confirm:
        words += f", and answer its dialog with {text}" if step.text else ", and accept its dialog"
    return words
