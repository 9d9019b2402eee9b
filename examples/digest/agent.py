"""Posts what is new in some Atom or RSS feeds each weekday morning. See README.md, one folder up."""

from xml.etree import ElementTree

import httpx

from sayso import Agent, Cron, Instance, Network

REMEMBERED = 2000


async def headlines(http: httpx.AsyncClient, url: str) -> dict[str, str]:
    """Titles by link."""
    feed = ElementTree.fromstring((await http.get(url)).raise_for_status().content)
    found = {}
    for item in [*feed.iterfind(".//{*}item"), *feed.iterfind("{*}entry")][:20]:
        if (link := item.find("{*}link")) is not None:
            found[link.get("href") or link.text or ""] = " ".join(item.findtext("{*}title", "").split())
    return found


async def digest(payload: object, instance: Instance) -> None:
    seen: list[str] = await instance.state.get("seen", [])
    new, failed = {}, []
    async with Network(instance.env).httpx_client(follow_redirects=True, timeout=30) as http:
        for url in instance.env["DIGEST_FEEDS"].split():
            try:
                new |= {link: title for link, title in (await headlines(http, url)).items() if link not in seen}
            except (httpx.HTTPError, ElementTree.ParseError):
                failed.append(f"I couldn't read {url}.")
    items = "\n".join(f"{title} ({link})" for link, title in new.items())
    written = [(await instance.prompt("Write today's digest.", untrusted=items)).output] if new else []
    if written or failed:
        await instance.send("\n\n".join([*written, *failed]), to=instance.env["DIGEST_CHAT"])
    await instance.state.set("seen", [*seen, *new][-REMEMBERED:])


agent = Agent(builtin_tools=[], memory="none", triggers=[Cron("0 8 * * 1-5", name="digest")], handler=digest)
