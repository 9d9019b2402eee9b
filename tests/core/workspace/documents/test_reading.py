"""Documents and pictures in `read_file`, `search_files` and `web_fetch`, through the daemon."""

import base64
import io
import os

import docx
import psutil
import pytest
from aiohttp import web
from PIL import Image

from tests.chatting import offered
from tests.core.workspace.documents import samples
from tests.core.workspace.documents.samples import pdf, saved, scan, workbook
from tests.standins.model import KEY, do, images_of
from tests.standins.server import Server, until


def last_picture(model):
    url = [url for message in model.requests[-1]["messages"] for url in images_of(message)][-1]
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")


def colour_seen(model):
    picture = last_picture(model)
    return picture.getpixel((picture.width // 2, picture.height // 2))


async def test_documents_are_read_and_searched_with_no_card(bench):
    workspace = bench.daemon.workspace()
    letter = docx.Document()
    letter.add_paragraph("x" * 4990 + KEY)
    files = {
        "download": pdf("Dear customer", samples.prices, scan("red", "3")),
        "poster.pdf": pdf("A very large page", pagesize=(200_000, 100_000)),
        "stock.xlsx": saved(workbook(["Stock"], ["Item", "Count", "Place"], *([f"Jam {n}", n, "A"] for n in range(9)))),
        "letter.docx": saved(letter),
        "locked.pdf": pdf("Jam", encrypt="password"),
        "export.xls": b"Item\tCount\r\nJam\t7\r\n",
        "photo": saved(Image.new("RGB", (40, 40), "blue"), "PNG"),
        "huge.pdf": b"%PDF-1.7",
    }
    for name, data in files.items():
        (workspace / name).write_bytes(data)
    os.truncate(workspace / "huge.pdf", 100_000_001)
    await bench.daemon.start()

    whole = await bench.call("read_file", path="download", part="")
    assert whole.startswith("[download is a PDF with 3 pages. Scanned or drawn pages: 3.")
    assert "Dear customer\n[Page 2]\n|Item|Count|Price|" in whole
    assert colour_seen(bench.model) == (255, 0, 0)
    await bench.call("read_file", path="poster.pdf", look=True)
    assert last_picture(bench.model).width == pytest.approx(2 * last_picture(bench.model).height, abs=2)
    await bench.call("read_file", path="photo")
    assert colour_seen(bench.model) == (0, 0, 255)

    assert (await bench.call("search_files", pattern=r"Jam\W+7", path="", glob="")).splitlines() == [
        'download [part="2"]:5: |Jam|7|2.25|',
        "export.xls:2: Jam\t7",
        'stock.xlsx [part="Sheet"]:12: | 10 | Jam 7 | 7 | A |',
        '[Scanned pages, which only read_file shows: download part="3"]',
        "[Not searched: locked.pdf is locked with a password. Ask for a copy without one.]",
        "[Not searched, being over 100,000,000 bytes. Use the shell: huge.pdf]",
        "[Pictures, which only read_file shows: photo]",
    ]
    assert (await bench.call("read_file", path="download", part=2, line=5)).endswith("[Page 2]\n|Jam|7|2.25|")
    assert (await bench.call("read_file", path="stock.xlsx", part="Sheet", line=12, limit=1)).splitlines()[2:] == [
        "| Row | A | B | C |",
        "|---|---|---|---|",
        "| 2 | Item | Count | Place |",
        "| 10 | Jam 7 | 7 | A |",
        '[Lines 12-12 of 13. Next: part="Sheet", line=13]',
    ]
    masked = await bench.call("read_file", path="letter.docx")
    assert "[secret:TEST_MODEL_KEY]" in masked.replace("\n", "") and KEY[:10] not in masked
    assert await bench.call("search_files", pattern=KEY[:10], path="letter.docx") == "(no matches)"
    (workspace / "download").write_bytes(pdf("A new letter"))
    assert (await bench.call("read_file", path="download")).endswith("A new letter")


async def test_scans_that_were_pasted_into_word_are_shown(bench):
    workspace, prose = (
        bench.daemon.workspace(),
        "These are the receipts of the whole trip, in the order of their dates.",
    )
    (workspace / "scan.docx").write_bytes(samples.pasted_in_word("Receipt", "red"))
    (workspace / "trip.docx").write_bytes(samples.pasted_in_word(prose, "red", "tan", "gold", "lime", "blue"))
    await bench.daemon.start()

    assert "{picture 5}" in await bench.call("read_file", path="trip.docx")
    assert not any(map(images_of, bench.model.requests[-1]["messages"]))
    await bench.call("read_file", path="scan.docx")
    assert colour_seen(bench.model) == (255, 0, 0)
    assert "Next: line=2, look=true]" in await bench.call("read_file", path="trip.docx", look=True)
    assert colour_seen(bench.model) == (0, 255, 0)
    await bench.call("read_file", path="trip.docx", line=2, look=True)
    assert colour_seen(bench.model) == (0, 0, 255)
    assert (await bench.call("search_files", pattern="total")).endswith("only read_file shows: scan.docx]")


async def test_an_edit_destroys_no_document_and_none_is_sent_with_a_secret(drafting):
    letter = docx.Document()
    letter.add_paragraph(KEY[:9]).add_run(KEY[9:])
    files = {
        "bill.pdf": pdf("Dear customer"),
        "note.rtf": rb"{\rtf1\ansi Dear \b customer}",
        "export.xls": b"<html><table><tr><td>Dear customer</td></tr></table></html>",
        "letter.docx": saved(letter),
        "keys.pdf": pdf(KEY),
        "locked.pdf": pdf("Dear customer", encrypt="password"),
    }
    for name, data in files.items():
        (drafting.workspace / name).write_bytes(data)
    await drafting.daemon.start()
    edits = await drafting.turn(
        *(("write_file", {"path": name, "content": "Dear all"}) for name in [*list(files)[:4], "new.DOCX"]),
        ("patch_file", {"path": "note.rtf", "old_text": "Dear", "new_text": "Hello"}),
    )
    assert [result for result in edits if "is a document" not in result] == []
    assert {path.name: path.read_bytes() for path in drafting.workspace.iterdir()} == files and not drafting.cards()
    sent = await drafting.turn(*(("send_file", {"path": name}) for name in files))
    assert ["holds a secret" in result for result in sent] == [False, False, False, True, True, False]


async def test_a_document_in_a_draft_or_in_tmp_is_read(drafting):
    (drafting.workspace / "old.pdf").write_bytes(pdf("Dear customer"))
    await drafting.daemon.start()
    _, read, found = await drafting.turn(
        "cp old.pdf /tmp/copy && mv old.pdf new.pdf",
        ("read_file", {"path": "/tmp/copy"}),
        ("search_files", {"pattern": "Dear"}),
    )
    assert read.endswith("Dear customer") and found == 'new.pdf [part="1"]:1: ## Dear customer'
    assert not (drafting.workspace / "new.pdf").exists()


@pytest.mark.slow
async def test_stop_ends_a_parser(bench):
    page = "\n".join(["The same words fill every line of every page of this report."] * 50)
    (bench.daemon.workspace() / "long.pdf").write_bytes(pdf(*[page] * 600))
    await bench.daemon.start()
    await bench.telegram.say(do("read_file", path="long.pdf"))

    def parsers():
        children = psutil.Process(bench.daemon.process.pid).children()
        return [child for child in children if "limits.child" in str(child.as_dict(["cmdline"]))]

    (parser,) = await until(parsers)
    parser.suspend()  # So that only being killed can end it.
    await bench.telegram.say("/stop")
    await until(lambda: not parser.is_running())


class Files(Server):
    def __init__(self, files):
        super().__init__()
        self.files, self.visits = files, []
        self.app.router.add_get("/{name}", self._file)

    async def _file(self, request):
        self.visits.append(name := request.match_info["name"])
        kind, body = self.files[name]
        if body is None:
            await web.StreamResponse(headers={"Content-Length": "100000001"}).prepare(request)
            await request.writer.write(b"%PDF-1.7" + bytes(9000))
            await until(lambda: request.transport is None)
        return web.Response(body=body, headers={"Content-Type": kind})


async def test_web_fetch_reads_documents_and_pictures(bench):
    article = "<p>The café on the corner opens at nine, and it serves breakfast to the whole street.</p>" * 20
    notice = "<noscript>You need to enable JavaScript to run this app.</noscript><script src=a.js></script>"
    files = {
        "get": ("application/octet-stream", pdf("Dear customer", samples.prices)),
        "chart": ("text/plain", saved(Image.new("RGB", (40, 40), "blue"), "PNG")),
        "menu.csv": ("application/vnd.ms-excel", "Plat;Prix\nCrème brûlée à l'érable;7 €\n".encode("cp1252")),
        "huge.pdf": ("application/pdf", None),
        "app": ("text/html", f"<html><body>{notice}<div id=root></div></body></html>".encode()),
        "article": ("text/html", f"<html><body>{notice}<article>{article}</article></body></html>".encode()),
    }
    async with Files(files) as site:
        await bench.daemon.start(web={"allow_networks": ["127.0.0.1"]}, agents={"main": {"tools": ["web_fetch"]}})

        async def fetched(name, **options):
            return await bench.call("web_fetch", url=f"{site.url}/{name}", **{"approve": True} | options)

        assert (await fetched("get", part="1")).endswith("Dear customer")
        assert "|Tea|12|3.40|" in await fetched("get", part="2", look=True, approve=False)
        assert site.visits == ["get"] and colour_seen(bench.model) == (255, 255, 255)
        site.files["get"] = ("application/pdf", pdf("A new letter"))
        assert (await fetched("get")).endswith("A new letter")
        await fetched("chart")
        assert colour_seen(bench.model) == (0, 0, 255)
        assert "Crème brûlée à l'érable;7 €" in await fetched("menu.csv")
        assert "huge.pdf is over the limit of 100,000,000 bytes" in await fetched("huge.pdf")
        assert "need JavaScript. To read it, this agent needs Sayso's browser extra" in await fetched("app")
        assert "seems to need" not in await fetched("article")


@pytest.mark.slow
async def test_a_page_that_needs_javascript_points_to_the_browser(bench, needs):
    async with Files({"app": ("text/html", b"<body><div id=app></div><script src=a.js></script></body>")}) as site:
        await bench.daemon.start(web={"allow_networks": ["127.0.0.1"]})
        result = await bench.call("web_fetch", url=f"{site.url}/app", approve=True)
    needs("browser" in offered(bench.model.requests[-1]), "Playwright, Chromium and bubblewrap")
    assert result.endswith("Open it with the browser tool.]")
