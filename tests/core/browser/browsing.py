"""Has the model of a daemon use the browser, on a shop whose pages need scripts from another host."""

import asyncio
import contextlib
import itertools
import re
from urllib.parse import quote

import psutil
from aiohttp import web

from tests.core.workspace.documents.samples import pdf
from tests.standins.model import Answer, text_of
from tests.standins.server import until

PASSWORD = 'c0rrect: "horse"'
REPORT = pdf("Sales rose by a tenth.")

_HOME = """<!doctype html><title>Shop</title><script src="{cdn}/app.js"></script>
<a href="/about">About</a> <a href="/report.pdf">Report</a> <a href="{other}/hello">Partner</a>
<form method="post" action="/login">
  <label>Name <input name="name"></label> <label>Password <input type="password" name="password"></label>
  <select name="plan" aria-label="Plan"><option>Free<option value="2">Paid</select> <button>Sign in</button>
</form>"""
_ACCOUNT = """<!doctype html><title>Account</title><script src="{cdn}/app.js"></script><h1>Hello, {name}</h1>
<p id="price">Price: 10</p> <a href="/about">About</a>
<button onclick="fetch('/order', {{method: 'POST'}})">Order</button>
<button onclick="if (confirm('Really?')) fetch('/close', {{method: 'POST'}})">Close</button>
<button onclick="window.open('/about')">Help</button>
<button onclick="const a = document.createElement('a'); a.download = '../orders.csv';
  a.href = window.URL.createObjectURL(new Blob(['tea,2'])); a.click()">Export</button>
<input aria-label="Note" oninput="for (const host of ['{cdn}', '{other}']) fetch(host + '/hello?' + this.value)">
<iframe src="/frame"></iframe> <p id="clock">0:00</p> <p id="slot">14:00</p>
<script>
  setInterval(() => clock.textContent = new Date().toISOString().slice(11, 19), 100);
  const follow = async () => {{
    const news = await (await fetch('/price')).text();
    (news.startsWith('Price') ? price : slot).textContent = news;
    fetch('/shown?' + encodeURIComponent(news));
  }};
  new EventSource('/changes').onmessage = follow;
</script>"""
_FRAME = """<label><input type="checkbox"> PIN <input type="password" value="4711x"></label>
<input type="password" value="42"> <button onclick="this.textContent = 'Pressed'">Inner</button>"""
_SCRIPT = "addEventListener('DOMContentLoaded', () => document.body.append('Drawn by a script'))"
_APP = "fetch('{other}/stock').then(answer => answer.text()).then(text => document.body.append(text))"


def moved(url):
    async def handle(request):
        return web.Response(status=302, headers={"Location": url})

    return handle


def serving(text, content_type="text/html", **headers):
    async def handle(request):
        return web.Response(body=text, content_type=content_type, headers=headers)

    return handle


class Shop:
    """The site, the host of its scripts, and a third host that nobody approves."""

    def __init__(self, site, cdn, other):
        self.site, self.cdn, self.other, self.url = site, cdn, other, site.url
        self.price = "Price: 10"
        self._urls = {"cdn": cdn.url, "other": other.url}
        cdn.routes["/app.js"] = serving(_SCRIPT, "text/javascript")
        cdn.routes["/stock.js"] = serving(_APP.format(**self._urls), "text/javascript")
        other.routes["/stock"] = serving("Nine in stock", **{"Access-Control-Allow-Origin": "*"})
        other.routes["/frame"] = serving(_FRAME)
        long = "".join(f"<p>Paragraph {number} of a long text.</p>" for number in range(400))
        site.routes |= {
            "/": self._home,
            "/about": serving(f"<title>About</title><h1>About us</h1>{long}"),
            "/billing": serving('<script src="https://billing.example.org/pay.js"></script>'),
            "/frame": serving(_FRAME),
            "/app": serving(f'<body><script src="{cdn.url}/stock.js"></script>'),
            "/login": self._login,
            "/report.pdf": serving(REPORT, "application/pdf"),
            "/large.bin": serving(bytes(2**20 + 1), "application/octet-stream"),
            "/missing": self._missing,
            "/away": self._away,
            "/price": self._price,
            "/changes": self._changes,
            "/silent": self._silent,
            "/endless": self._endless,
            "/blocked": serving('<head><script src="/silent"></script></head>'),
            "/busy": serving("<h1>Busy</h1><script>setTimeout(() => { for (;;); }, 100)</script>"),
            "/checkout": serving(f'<h1>Pay</h1><iframe src="{other.url}/frame"></iframe>'),
            **dict.fromkeys(("/order", "/close", "/shown", "/favicon.ico"), serving("")),
        }

    def posts(self, path):
        return [request.body for request in self.site.requests if (request.method, request.path) == ("POST", path)]

    async def show(self, news):
        """Change the price, or else the time of delivery. Returns once the open page shows it."""
        self.price = news
        await until(lambda: any(request.path == f"/shown?{quote(news)}" for request in self.site.requests))

    async def _home(self, request):
        name = request.cookies.get("name")
        page = _ACCOUNT.format(name=name, **self._urls) if name else _HOME.format(**self._urls)
        return web.Response(text=page, content_type="text/html")

    async def _login(self, request):
        name = (await request.post())["name"]
        return web.Response(status=303, headers={"Location": "/", "Set-Cookie": f"name={name}; HttpOnly"})

    async def _missing(self, request):
        return web.Response(status=404, text="Not here")

    async def _away(self, request):
        return web.Response(status=302, headers={"Location": f"{self.other.url}/hello?{request.query_string}"})

    async def _silent(self, request):
        await asyncio.Event().wait()

    async def _endless(self, request):
        answer = web.StreamResponse(headers={"Content-Type": "text/html"})
        await answer.prepare(request)
        await answer.write(b"<h1>So far</h1>".ljust(2000))
        await self._silent(request)

    async def _price(self, request):
        return web.Response(text=self.price)

    async def _changes(self, request):
        answer, told = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), "Price: 10"
        await answer.prepare(request)
        while True:
            if told != self.price:
                told = self.price
                await answer.write(b"data: changed\n\n")
            await asyncio.sleep(0.05)


class Browsing:
    """One call in each turn. `sender` arguments are those of the platform's `say`."""

    def __init__(self, daemon, telegram, model):
        self.daemon, self.telegram, self.model = daemon, telegram, model
        self.page = ""
        """The last result that had a page."""
        self.card, self.shown = None, ""
        """The latest card, and its text while it waited."""
        self._turns, self._done, self._seen = itertools.count(1), "", set()

    async def call(self, words="Go on.", *, tap=None, sender=None, tool="browser", **arguments):
        """The call's result. It must raise a card exactly if `tap` names the button to press."""
        await self.begin(words, sender=sender, tool=tool, **arguments)
        assert bool(self.card) == bool(tap), self.card.text if self.card else self.result
        return await self.tap(tap) if tap else self.result

    async def begin(self, words="Go on.", *, sender=None, tool="browser", **arguments):
        """Returns when the call has ended, or `card` waits."""
        self._done = f"Finished turn {next(self._turns)}."
        self.model.play(Answer(calls=[(tool, arguments)]), self._done)
        await self.telegram.say(words, **sender or {})
        await self._until_card_or_end()

    async def tap(self, button="Approve"):
        """The call's result, or None if another card waits."""
        card = self.card
        await self.telegram.click(card, button)
        if await self._until_card_or_end():
            return None
        self.card = card
        return self.result

    def step(self, do, label, text="", **more):
        """A step on the element that the last page showed so."""
        return {"do": do, "ref": self.ref(label), "text": text, **more}

    def ref(self, label):
        found = re.search(rf"{re.escape(label)}.*?\[ref=(\w+)\]", self.page)
        assert found, self.page
        return found[1]

    async def sign_in(self, name="ada", **options):
        steps = [
            self.step("type", 'textbox "Name"', name),
            self.step("type", 'textbox "Password"', PASSWORD),
            self.step("select", 'combobox "Plan"', "Paid"),
            self.step("click", 'button "Sign in"'),
        ]
        return await self.call(action="act", steps=steps, **{"tap": "Approve"} | options)

    def chromiums(self, kind=None):
        """The processes of the daemon's Chromiums that are of this kind, or else the main ones."""
        found = []
        for process in psutil.Process(self.daemon.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                words = " ".join(process.cmdline())
                is_main = "--remote-debugging-pipe" in words and "--type=" not in words
                found += [process] if (f"--type={kind}" in words if kind else is_main) else []
        return found

    @property
    def result(self):
        result = next(text_of(m) for m in reversed(self.model.requests[-1]["messages"]) if m["role"] == "tool")
        self.page = result if "[ref=" in result else self.page
        return result

    async def _until_card_or_end(self):
        def card():
            waiting = (m for m in self.telegram.sent if m.is_card and m.buttons and m.id not in self._seen)
            return next((m for m in waiting if "apply the draft" not in m.text), None)

        def has_ended():
            return any(self._done in message.text for message in self.telegram.sent)

        await until(lambda: card() or has_ended(), lambda: str([message.text for message in self.telegram.sent]))
        self.card = card()
        if self.card:
            self._seen.add(self.card.id)
            self.shown = self.card.text
        return self.card
