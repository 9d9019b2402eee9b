"""The console on a phone, through a real nginx with TLS and a prefix."""

import asyncio
import re

from playwright.async_api import expect

from tests.core.drafts.programs import run
from tests.gateway.console.steps import PHONE, box, button, go
from tests.standins.model import Answer
from tests.standins.nginx import NGINX, tls_proxy
from tests.standins.server import until


async def test_a_cards_link_leads_through_the_sign_in_to_its_review(drafting, model, browse, ask_link, needs, tmp_path):
    needs(NGINX, "nginx")
    telegram = drafting.platform
    async with tls_proxy(tmp_path / "nginx") as http:
        daemon = await drafting.daemon.start(http=http)
        group = telegram.group()
        await telegram.say("Hello.", place=group, mention=True)
        await telegram.reply("Hello.", group)
        await drafting.turn("echo 'Open at 9' > hours.txt", user=telegram.member, place=group)
        (card,) = drafting.cards(group)
        review = re.search(rf"{http['public_url']}/console/#/review/\w+", str(card.raw))[0]

        signed_out = await browse(review, sign_in=False, ignore_https_errors=True, **PHONE)
        await expect(signed_out.get_by_text("To sign in")).to_be_visible()
        page = await signed_out.context.new_page()
        await page.goto(await ask_link())
        await button(page, "Sign in").tap()
        for tab in (page, signed_out):
            await expect(tab.locator(".added .text")).to_have_text("Open at 9")
        await signed_out.close()
        assert [cookie["secure"] for cookie in await page.context.cookies()] == [True]

        model.play(run("echo 'Open at 8' > hours.txt"), "It says 8 now.")
        await button(page, "Comment on line 1").tap()
        await page.keyboard.type("We open at 8.")
        await button(page, "Send to the agent").tap()
        await page.get_by_role("link", name="Review the newer card").tap()
        await expect(page.locator(".added .text")).to_have_text("Open at 8")
        await button(page, "Approve").tap()
        await until((drafting.workspace / "hours.txt").exists)
        assert drafting.read("hours.txt") == "Open at 8\n"

        await go(page, "Chat")
        model.play(Answer("It arrives as it is written ", hold=(held := asyncio.Event())))
        await box(page).fill("Does the proxy hold your words back?")
        await button(page, "Send").tap()
        await expect(page.get_by_text("It arrives as it is written")).to_be_visible()
        held.set()
        await daemon.settled()

        await daemon.kill()  # nginx now answers 502 in its place.
        await expect(page.get_by_text("Sayso is offline.")).to_be_visible()
        await daemon.start()
        await expect(page.get_by_text("Sayso is offline.")).to_be_hidden()
