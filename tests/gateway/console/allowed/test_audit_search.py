"""The console finds audit records by parts of words and names, and goes through a long log once."""

import json
import re
from datetime import UTC, datetime

from playwright.async_api import expect

from sayso.core.contracts.traffic import HostTraffic
from sayso.core.policy.audit.log import TRAFFIC, put
from sayso.core.policy.audit.record import Audited, CallTraffic, Decided
from sayso.core.store.sqlite import open_sqlite
from tests.gateway.console.allowed.allowing import database_of
from tests.gateway.console.steps import PHONE, button, fits, go


def record(name, at, command="ls", **fields):
    plain = {"instance": "main/api", "session": "s", "requester": "telegram:7", "requester_name": "", "through": ""}
    call = {"tool": "shell", "arguments": json.dumps({"command": command}), "verdict": "allow", "result": "ok"}
    return Audited(id=name, at=at, **plain | call | {"rule": "", "reason": ""} | fields)


async def store_in(daemon, records, *ops):
    store = await open_sqlite(database_of(daemon))
    await store.commit([*map(put, records), *ops])
    await store.close()


async def test_parts_and_names_match_in_any_case(allowing, telegram, daemon):
    await allowing.start()
    await allowing.run("touch plums", "Approve", user=telegram.member)
    vote = Decided("slack:U9", "Grace Hopper", "deny", 2)
    records = [
        record("unnamed", 1, requester="telegram:1002", tool="read_file", rule="Prod-Reads"),
        record("quoted", 2, 'echo "Crème brûlée" 100%', votes=(vote,), result="denied", verdict="ask"),
        record("fetched", 3, output="Saved the PLUMS"),
    ]
    traffic = CallTraffic((HostTraffic("cdn.example.org", 443),))
    await store_in(daemon, records, TRAFFIC.put("fetched", traffic, scope="fetched", tag="telegram:7", at=3))

    async def found(**filters):
        _, answer = await allowing.console.call("audit", params=filters)
        return [each["id"] if each["at"] < 9 else "real" for each in answer["records"]]

    for part in ("1002", "Member", "mEMB", "telegram:1002"):
        assert await found(person=part) == ["real", "unnamed"], part
    assert await found(tool="Shell") == ["real", "fetched", "quoted"]
    assert await found(tool="*_FILE") == await found(rule="prod") == ["unnamed"]
    assert await found(approver="owner") == await found(approver="1001") == await found(since=4) == ["real"]
    assert await found(approver="hopper") == await found(since=2, before=3) == ["quoted"]
    assert await found(q='100% "CRÈME') == await found(verdict="ask", result="denied") == ["quoted"]
    assert await found(q="plums") == ["real", "fetched"]
    assert await found(host="CDN") == await found(host="*.example.org") == ["fetched"]
    assert await found(q="requester_name") == await found(q="plums pears") == await found(approver="member") == []
    assert (await allowing.console("audit?tool=read"))["names"] == {"telegram:1002": "Member"}
    assert (await allowing.console("spend"))["names"] == {"telegram:1002": "Member"}

    for flags in (["--tool", "Shell"], ["--tool", "she"], ["--person", "telegram:100"]):
        assert "No call matches." in (await daemon.cli("audit", *flags)).out


async def test_stretches_cover_the_log_once_even_where_records_share_a_time(allowing, daemon):
    await allowing.start()
    times = [*range(1, 400), *[400] * 300, *range(401, 600)]
    await store_in(daemon, [record(f"r{n}", at, f"echo {'even' if n % 2 else 'odd'}") for n, at in enumerate(times)])
    for text, count in (("even", len(times) // 2), ("nothing", 0)):
        ids, looked, stretch = [], [], {"rest": ""}
        while stretch["rest"] is not None:
            stretch = await allowing.console(f"audit?q={text}&before={stretch['rest']}")
            ids += [each["id"] for each in stretch["records"]]
            looked.append(stretch["looked"])
        assert len(ids) == len(set(ids)) == count
        assert sum(looked) == len(times) and len(looked) > 1


async def test_the_page_keeps_its_filters_and_looks_far_back_only_once(allowing, daemon, telegram, ask_link, browse):
    await allowing.start()
    late_evening = datetime(2026, 3, 1, 14, 30, tzinfo=UTC).timestamp()  # In Tokyo, half an hour before 2 March.
    needles = [record("first", late_evening, "echo needle one", result="waiting")]
    needles.append(record("second", late_evening + 3600, "echo needle two"))
    await store_in(daemon, [*needles, *(record(f"r{n}", late_evening + 200_000 + n) for n in range(12_000))])
    page = await browse(await ask_link(), timezone_id="Asia/Tokyo", **PHONE)
    await go(page, "Audit")
    rows = page.locator("summary")
    await expect(rows).to_have_count(50)
    newest = await page.locator("details").last.get_attribute("data-key")
    await button(page, "Older").click()
    await expect(page.locator("details").first).to_have_attribute("data-key", f"r{int(newest[1:]) - 1}")

    await page.get_by_label("Words in the call").fill("NEEDLE")
    await expect(rows).to_have_text([re.compile("needle two"), re.compile("needle one.*waiting")])
    await expect(page.get_by_text("Looked through all 12,002 records")).to_be_visible()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    await store_in(daemon, [record("first", late_evening, "echo needle one", result="denied")])
    await allowing.run("touch needle", "Approve", user=telegram.member)
    await expect(rows).to_have_text([re.compile("Member.*approved by Owner"), re.compile("two"), re.compile("denied")])
    assert not [url for url in asked if "far=" in url]

    await page.get_by_label("To", exact=True).fill("2026-03-01")
    await expect(rows).to_have_text([re.compile("needle one")])
    await page.get_by_label("To", exact=True).fill("2026-03-02")
    await page.get_by_label("From", exact=True).fill("2026-03-02")
    await expect(rows).to_have_text([re.compile("needle two")])
    await page.reload()
    await expect(rows).to_have_text([re.compile("needle two")])
    await expect(page.get_by_label("Words in the call")).to_have_value("NEEDLE")
    assert await fits(page)
