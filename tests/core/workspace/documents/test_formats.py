"""What the real parsers, in their confined process, make of each format."""

import datetime
import io
import re
import zipfile
from pathlib import Path

import pptx
import pytest
from openpyxl.drawing.image import Image as Drawing
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.platypus import Table

from sayso.core.contracts.tools import ToolError
from sayso.core.limits.parsers import Parsers
from sayso.core.workspace.documents.documents import Documents
from sayso.core.workspace.documents.formats import HEAD, OLE, is_document
from tests.core.workspace.documents import samples
from tests.core.workspace.documents.samples import pdf, rezipped, saved, scan, workbook

SHEET = "xl/worksheets/sheet1.xml"


async def parsed(data, name="file"):
    assert is_document(name, data[:HEAD])
    return await Documents(Parsers(), None).parse(name, data)


async def text(data, name="file"):
    return "\n".join(part.text for part in (await parsed(data, name)).parts)


def form(canvas):
    canvas.drawString(72, 700, "Application")
    canvas.acroForm.textfield(name="name", tooltip="Company", value="Café Example", x=150, y=600)
    canvas.acroForm.checkbox(name="agrees", checked=True, x=150, y=500)
    canvas.acroForm.checkbox(name="post", checked=False, x=250, y=500)
    canvas.textAnnotation("Sign here")


def columns(canvas):
    for line in range(30):
        for x, side in ((50, "left"), (320, "right")):
            canvas.drawString(x, 780 - line * 14, f"the {side} column goes on and on in line {line}")


def sideways(canvas):
    canvas.setPageRotation(90)
    canvas.translate(700, 0)
    canvas.rotate(90)
    samples.prices(canvas)


def lone_number(canvas):
    canvas.drawString(72, 700, "The amount that is due by the end of the month stands at the foot of this page.")
    canvas.drawString(300, 20, "42")


def recognised(canvas):
    scan()(canvas)
    layer = canvas.beginText(72, 700)
    layer.setTextRenderMode(3)
    layer.textLines("A scanner has recognised this line of the letter.\n" * 12)
    canvas.drawText(layer)


async def test_a_pdf_is_read_page_by_page_whatever_its_other_pages_are():
    stamp = "Received by fax on 1 February 2024 at 13:05, envelope 0123-4567-89AB-CDEF, page 3 of 9"
    data = pdf(samples.prices, scan(), scan(stamp=stamp), form, columns, "", lone_number, recognised, sideways)
    pages = (await parsed(data)).parts
    assert [number for number, page in enumerate(pages, 1) if page.is_scanned] == [2, 3]
    table, _, stamped, filled, two, blank, numbered, layered, turned = (page.text for page in pages)
    assert "|Tea|12|3.40|\n|Cake|5|11.00|" in table and turned == table
    assert (stamped, blank) == (stamp, "")
    assert filled.splitlines()[2:] == [
        "{field name (Company): Café Example}",
        "{field agrees: ticked (Yes)}",
        "{field post: not ticked}",
        "{comment: Sign here}",
    ]
    assert [page.remark for page in pages[6:8]] == ["", "with a picture, which look shows"]
    assert two.rindex("left") < two.index("right")
    assert numbered.endswith("42") and layered.count("recognised") == 12


async def test_an_invoices_numbers_stay_beside_their_labels():
    rows = [
        ["Description", "Count", "Price", "Amount"],
        ["Consulting", "3", "400.00", "1,200.00"],
        ["Travel", "1", "85.50", "85.50"],
        ["", "", "Subtotal", "1,285.50"],
        ["", "", "VAT 20%", "257.10"],
        ["", "", "Total", "1,542.60"],
    ]

    def invoice(canvas):
        table = Table(rows, colWidths=[220, 50, 90, 90])
        table.wrapOn(canvas, 500, 500)
        table.drawOn(canvas, 72, 400)

    lines = (await text(pdf(invoice))).splitlines()[1:-1]
    assert [re.split(" {2,}", line.strip()) for line in lines] == [list(filter(None, row)) for row in rows]
    assert len({line.rindex(row[-1]) for line, row in zip(lines, rows, strict=True)}) == 1


async def test_a_lone_total_is_not_run_into_the_last_item():
    with zipfile.ZipFile(Path(__file__).with_name("libreoffice.zip")) as archive:
        found = await text(archive.read("invoice.pdf"))
    assert re.search(r"Refund +1 +-50,00 +-50,00\n *Total +156,92\n", found), found


async def test_a_pdf_that_only_forbids_copying_or_follows_some_junk_is_read():
    assert "|Tea|12|3.40|" in await text(pdf(samples.prices, encrypt=StandardEncryption("", "owner", canCopy=0)))
    assert "Hello there" in await text(b"Warning: headers already sent\n" + pdf("Hello there"), "bill.PDF")
    assert not is_document("notes.txt", b"# %PDF-1.7 is how one starts")


async def test_a_workbook_gives_exact_values():
    sales, old, year = (await parsed(samples.sales())).parts
    assert sales.text.splitlines() == [
        "| Row | A | B | C | D |",
        "|---|---|---|---|---|",
        "| 1 | Quarterly report | (merged with A1) |  |  |",
        "| 3 | Item | When | Share | Total |",
        "| 4 | a\\|b<br>c | 2024-02-01 | 25.6% | 1234.5678 $ |",
        "| 5 | 007 | 2024-02-01 13:05:00 | 0.3 | =D4*2 (not calculated) |",
        "| 6 | North | 09:30:00 | 00501 | 1234567 |",
        "| 7 | (merged with A6) | 30:00:00 | -5 | =1/0 (not calculated) |",
        "",
        "{comment on C7: A refund}",
    ]
    assert (sales.remark, sales.header) == ("6 rows, hidden rows 5, hidden columns C", (0, 1, 3))
    assert (old.remark, old.text) == ("1 row, hidden", "| Row | C |\n|---|---|\n| 5 | last year |")
    assert year.text.endswith("| 1 | TRUE |")


async def test_a_format_gives_a_number_its_unit_and_never_its_rounding():
    cases = [
        (-12.5, r"_-* #,##0\ [$€-407]_-;\-* #,##0\ [$€-407]_-", "-12.5 €"),
        (12, '0" %"', "12 %"),
        (0.07, "0.0%", "7%"),
        (-5, '0" DR";0" CR"', "-5"),
        (5551234, r"###\-####", "5551234"),
        (1234567890123456, "General", "1234567890123456"),
    ]
    book = workbook(*([value] for value, _, _ in cases))
    for (cell,), (_, code, _) in zip(book.active.rows, cases, strict=True):
        cell.number_format = code
    assert re.findall(r"\| \d \| (.*) \|", await text(saved(book))) == [shown for _, _, shown in cases]


async def test_a_formulas_result_counts_only_if_it_was_calculated():
    def with_results(xml):
        return xml.replace(b"<f>A1*2</f><v></v>", b"<f>A1*2</f><v>6</v>").replace(b"<v></v>", b"<v>0</v>")

    book = workbook([3, "=A1*2", "=A1-3", datetime.date(2024, 2, 1)])
    book.epoch = datetime.datetime(1904, 1, 1)
    placeholder = rezipped(saved(book), {SHEET: with_results})
    assert "| 1 | 3 | 6 | =A1-3 (not calculated) | 2024-02-01 |" in await text(placeholder)
    book.calculation.fullCalcOnLoad = False
    calculated = await text(rezipped(saved(book), {SHEET: with_results}))
    assert calculated.endswith("| 1 | 3 | 6 | 0 | 2024-02-01 |\n\n{formulas: B1 =A1*2; C1 =A1-3}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
async def test_a_web_page_named_as_a_workbook_is_a_sheet(encoding):
    page = """<html><head><style>td {}</style></head><body><h1>Relevé du café, année passée</h1><table>
    <tr><th colspan=2>Tea</th><th>Sum</th></tr><tr><td rowspan=2>12</td><td>34</td><td>5<br>6</td></tr>
    <tr><td></td><td>7 &amp; 8</td></tr></table></body></html>"""
    assert (await text(page.encode(encoding), "export.xls")).splitlines()[2:] == [
        "| 1 | Relevé du café, année passée |  |  |",
        "| 2 | Tea | (merged with A2) | Sum |",
        "| 3 | 12 | 34 | 5 6 |",
        "| 4 | (merged with A3) |  | 7 & 8 |",
    ]


async def test_word_shows_changes_comments_notes_and_headers():
    found = await text(samples.contract())
    assert found.startswith("{header: Confidential}\n\n# Terms\n\nThe fee for <site> *a_b* is ")
    assert "{comment by Reviewer: Too high?} {deleted: 100}{inserted: 200}[^1]" in found
    assert "| 12 | 34 |" in found and "[^1]: Before tax." in found


async def test_word_keeps_the_signs_and_fields_that_are_not_text():
    def field(xml):
        start, end = (f'<w:fldChar w:fldCharType="{kind}"' for kind in ("begin", "end"))
        return f"{start}><w:ffData>{xml}</w:ffData></w:fldChar>", "<w:instrText>FORM</w:instrText>", f"{end}/>"

    data = samples.word(
        '<w:t>10</w:t><w:noBreakHyphen/><w:t>20</w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g,10</w:t>',
        '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>-6</w:t>',
        '<w:sym w:font="Wingdings" w:char="F0FE"/><w:sym w:font="Webdings" w:char="F021"/>',
        *field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'),
        *field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'),
        *field('<w:ddList><w:result w:val="1"/><w:listEntry w:val="Basic"/><w:listEntry w:val="Gold"/></w:ddList>'),
    )
    assert await text(data) == "10-20μg,10⁻⁶☑{symbol}☒☐Gold"


async def test_a_raised_digit_does_not_join_the_number_before_it():
    def page(rest):
        def draw(canvas):
            line = canvas.beginText(50, 700)
            for words, size, rise in (("The fee for the year is 5,000", 12, 0), ("1", 8, 4), (rest, 12, 0)):
                line.setFont("Helvetica", size)
                line.setRise(rise)
                line.textOut(words)
            canvas.drawText(line)

        return draw

    alone, beside = (await parsed(pdf(page(", before tax"), page(" and not 5,0001")))).parts
    assert alone.text.endswith("is 5,000¹, before tax") and "is 5,000¹ and not 5,0001" in beside.text

    runs = b'<si><r><t>5,000</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>1</t></r></si>'
    with zipfile.ZipFile(Path(__file__).with_name("libreoffice.zip")) as archive:
        sales, deck = archive.read("sales.xlsx"), archive.read("deck.odp")
    book = rezipped(sales, {"xl/sharedStrings.xml": lambda old: re.sub(rb"<si>.*?</si>", runs, old, count=1)})
    assert "| 1 | 5,000¹ |" in await text(book)

    style = b'<style:style style:name="Up"><style:text-properties style:text-position="super 58%"/></style:style>'
    span, end = b'5,000<text:span text:style-name="Up">1</text:span>', b"</office:automatic-styles>"
    assert "5,000¹" in await text(
        rezipped(deck, {"content.xml": lambda old: old.replace(b">Welcome", b">" + span).replace(end, style + end)})
    )


async def test_a_charts_values_stay_with_their_labels_after_a_gap():
    show, data = pptx.Presentation(), CategoryChartData()
    data.categories = ["May", "June", "July", "August"]
    data.add_series("Tea", (None, 7, None, 9))
    shapes = show.slides.add_slide(show.slide_layouts[5]).shapes
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 4_000_000, 4_000_000, data)
    shapes.title.text = "Sales in 10"
    power = shapes.title.text_frame.paragraphs[0].add_run()
    power.text = "3"
    power.font._element.set("baseline", "30000")
    found = await text(saved(show))
    assert found.startswith("## Sales in 10³")
    assert found.endswith("| May |  |\n| June | 7 |\n| July |  |\n| August | 9 |")


async def test_a_pasted_picture_is_marked_where_it_stands():
    photo = saved(Image.new("RGB", (30, 40)), "PNG")
    show, book = pptx.Presentation(), workbook(["Receipts"])
    for title in ("Receipt", "A title that says much more than a caption would say"):
        shapes = show.slides.add_slide(show.slide_layouts[5]).shapes
        shapes.title.text = title
        shapes.add_picture(io.BytesIO(photo), 0, 0)
    slides = await parsed(saved(show))
    assert [("{picture 1}" in slide.text, slide.is_scanned) for slide in slides.parts] == [(True, True), (True, False)]
    book.active.add_image(Drawing(io.BytesIO(photo)), "B2")
    sheets = await parsed(saved(book))
    assert sheets.parts[0].text.endswith("{picture 1}") and sheets.pictures == ("xl/media/image1.png",)
    with zipfile.ZipFile(Path(__file__).with_name("libreoffice.zip")) as archive:
        letter = await parsed(archive.read("scan.odt"))
    assert (letter.parts[0].text, letter.parts[0].is_scanned, letter.notes) == ("{picture 1}", True, ())

    def older(xml):
        shape = rb'<w:pict><v:shape><v:imagedata r:id="\1"/></v:shape></w:pict>'
        return re.sub(rb'(?s)<w:drawing>.*r:embed="(\w+)".*</w:drawing>', shape, xml)

    assert await text(rezipped(samples.pasted_in_word("", "red"), {"word/document.xml": older})) == "{picture 1}"


async def test_slides_keep_their_order_and_notes():
    first, blank, hidden, last = (await parsed(samples.deck())).parts
    assert (first.text, blank.text) == ("## Welcome\n\n> Speak slowly", "")
    assert (hidden.text, hidden.remark) == ("## Spare", "hidden")
    assert "| 2024 | 34 |" in last.text


async def test_a_file_that_cannot_be_read_gets_its_cause():
    sales = samples.sales()
    cases = [
        (pdf("Hello", encrypt="password"), "locked with a password"),
        (OLE + bytes(504) + "EncryptedPackage".encode("utf-16-le"), "locked with a password"),
        (pdf("Hello")[:300], "damaged or incomplete PDF"),
        (sales[: len(sales) // 2], "damaged or incomplete: its zip archive"),
        (rezipped(sales, {SHEET: lambda xml: xml[:900]}), "damaged or incomplete"),
        (OLE + bytes(2000), "no kind of document that can be read"),
    ]
    for data, cause in cases:
        with pytest.raises(ToolError, match=f"^file is .*{cause}"):
            await parsed(data)
    assert "Its end is missing." in (await parsed(rb"{\rtf1 The first half of a let")).notes


@pytest.mark.slow
async def test_an_enormous_workbook_is_refused_or_cut():
    empty = saved(workbook([1]))
    with pytest.raises(ToolError, match=r"unpacks to 200,0\d\d,\d+ bytes, which is over the limit"):
        await parsed(rezipped(empty, {SHEET: lambda xml: xml + b" " * 200_000_000}))
    corners = workbook([1])
    corners.active["XFD1048576"] = 2
    with pytest.raises(ToolError, match="too large or complex to read"):
        await parsed(saved(corners))
    rows = b"<row><c><v>7</v></c></row>" * 999_999 + b"</sheetData>"
    document = await parsed(rezipped(empty, {SHEET: lambda xml: xml.replace(b"</sheetData>", rows)}))
    assert document.is_cut and document.parts[0].remark == "100,000 rows, cut after row 100,000 of 1,000,000"


TRACKED, STRUCK = ["{deleted: ", "100}{inserted: 200}", "Too high?", "Confidential"], ["~~100~~200"]
VALUES = ["| 2024-02-01 |", "| 2469.1356 |", "| 1234567 |", "#DIV/0!", "last year"]
RESAVED = {
    "contract.docx": TRACKED,
    "contract.odt": TRACKED,
    "contract.doc": STRUCK,
    "contract.rtf": STRUCK,
    "sales.xlsx": [*VALUES, "25.6%"],
    "sales.xls": VALUES,
    "sales.ods": VALUES,
    **{f"deck.{kind}": ["Welcome", "> Speak slowly"] for kind in ("pptx", "odp", "ppt")},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RESAVED)
async def test_what_libreoffice_saves(name):
    """The archive has the files of `samples.py`, after `soffice --convert-to`."""
    with zipfile.ZipFile(Path(__file__).with_name("libreoffice.zip")) as archive:
        found = await text(archive.read(name))
    assert [each for each in RESAVED[name] if each not in found] == [], found
