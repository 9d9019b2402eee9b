"""Documents for tests, made with the libraries that people's programs use."""

import datetime
import io
import zipfile

import docx
import openpyxl
import pptx
from docx.oxml import parse_xml
from openpyxl.comments import Comment
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Table

_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def saved(thing, *options):
    thing.save(file := io.BytesIO(), *options)
    return file.getvalue()


def rezipped(data, changes):
    """`changes` has a function for some paths, which is given the old bytes, or none for a new path."""
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for path in dict.fromkeys([*old.namelist(), *changes]):
            content = old.read(path) if path in old.namelist() else b""
            new.writestr(path, changes[path](content) if path in changes else content)
    return file.getvalue()


def pdf(*pages, **options):
    """Each page is its text, or a function that draws it."""
    canvas = Canvas(file := io.BytesIO(), **options)
    for page in pages:
        if callable(page):
            page(canvas)
        else:
            for number, line in enumerate(page.splitlines()):
                canvas.drawString(50, 780 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def scan(colour="red", stamp=""):
    def draw(canvas):
        canvas.drawImage(ImageReader(Image.new("RGB", (300, 400), colour)), 0, 0, 595, 842)
        canvas.drawString(50, 20, stamp)

    return draw


def prices(canvas):
    rows = [["Item", "Count", "Price"], ["Tea", "12", "3.40"], ["Cake", "5", "11.00"], ["Jam", "7", "2.25"]]
    table = Table(rows, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")])
    table.wrapOn(canvas, 400, 400)
    table.drawOn(canvas, 72, 400)


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def sales():
    book = workbook(
        ["Quarterly report"],
        [],
        ["Item", "When", "Share", "Total"],
        ["a|b\nc", datetime.date(2024, 2, 1), 0.256, 1234.5678],
        ["007", datetime.datetime(2024, 2, 1, 13, 5), 0.1 + 0.2, "=D4*2"],
        ["North", datetime.time(9, 30), 501, 1234567],
        [None, datetime.timedelta(hours=30), -5, "=1/0"],
    )
    sheet = book.active
    sheet.title = "Q1 sales"
    for cell, code in {"B4": "dd/mm/yy", "C4": "0%", "D4": '"$"#,##0.00', "C6": "00000", "D6": '#,##0,"k"'}.items():
        sheet[cell].number_format = code
    sheet.merge_cells("A1:B1")
    sheet.merge_cells("A6:A7")
    sheet["C7"].comment = Comment("A refund", "Reviewer")
    sheet.row_dimensions[5].hidden = sheet.column_dimensions["C"].hidden = True
    book.create_sheet("Old").sheet_state = "hidden"
    book["Old"]["C5"] = "last year"
    book.create_sheet("2024")["A1"] = True
    return saved(book)


def contract():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.add_heading("Terms", 1)
    paragraph = document.add_paragraph("The fee for <site> *a_b* is ")
    document.add_comment(paragraph.runs[0], text="Too high?", author="Reviewer")
    by = f'{_WORD} w:author="Reviewer" w:date="2024-02-01T00:00:00Z"'
    for xml in (
        f'<w:del {by} w:id="1"><w:r><w:delText>100</w:delText></w:r></w:del>',
        f'<w:ins {by} w:id="2"><w:r><w:t>200</w:t></w:r></w:ins>',
        f'<w:r {_WORD}><w:footnoteReference w:id="2"/></w:r>',
    ):
        paragraph._p.append(parse_xml(xml))
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("12", "34"), strict=True):
        cell.text = text
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Before tax.</w:t></w:r></w:p></w:footnote>'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes"
    link = f'<Relationship Id="notes" Type="{kind}" Target="footnotes.xml"/></Relationships>'
    changes = {
        "word/footnotes.xml": lambda _: f"<w:footnotes {_WORD}>{note}</w:footnotes>",
        "word/_rels/document.xml.rels": lambda old: old.replace(b"</Relationships>", link.encode()),
    }
    return rezipped(saved(document), changes)


def word(*runs):
    """A paragraph whose runs have this XML."""
    document = docx.Document()
    document.add_paragraph()._p.extend(parse_xml(f"<w:r {_WORD}>{run}</w:r>") for run in runs)
    return saved(document)


def pasted_in_word(words, *colours):
    document = docx.Document()
    paragraph = document.add_paragraph(words)
    for colour in colours:
        paragraph.add_run().add_picture(io.BytesIO(saved(Image.new("RGB", (30, 40), colour), "PNG")))
    return saved(document)


def deck():
    """Its slides were reordered, so that their files' names are out of order."""
    show = pptx.Presentation()
    last, first, _, hidden = (show.slides.add_slide(show.slide_layouts[layout]) for layout in (6, 5, 6, 5))
    first.shapes.title.text, first.notes_slide.notes_text_frame.text = "Welcome", "Speak slowly"
    hidden.shapes.title.text = "Spare"
    hidden._element.set("show", "0")
    table = last.shapes.add_table(2, 2, 0, 0, 4_000_000, 1_000_000).table
    for at, text in enumerate(("Year", "Sum", "2024", "34")):
        table.cell(*divmod(at, 2)).text = text
    order = show.slides._sldIdLst
    order.append(order[0])
    return saved(show)
