"""Reads a PDF page by page with PDFium, tells its scans, and draws its pages."""

import ctypes
import io
import math
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from ....contracts.tool_error import ToolError
from ..document import Document, Part
from .pdf_markdown import letters, page_markdown

_SECONDS_WITH_TABLES, _SECONDS_IN_ALL = 8, 14
"""After these seconds of processor time, pages are read as plain text, and then no more are read."""
_STAMP, _PAGE_NUMBER = 300, 40
"""The most letters and digits that may be a mere stamp on a full-page picture, and a mere number on any other."""
_LOGO = 0.05
"""The largest share of a page that pictures may cover and go unmentioned."""
_DRAWING = 50
"""The fewest shapes that may be a chart, or text that was turned into outlines."""
_MARGIN = 0.995
"""PDFium rounds a picture's sides up, and one that is over the limit would be shrunk again."""
_NO_CHARACTER = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_SOFT_HYPHEN = "\ufffe"


def read(name: str, data: bytes) -> Document:
    pdf = _open(name, data)
    parts: list[Part] = []
    notes: list[str] = []
    plain_from = 0
    while len(parts) < len(pdf) and time.process_time() < _SECONDS_IN_ALL:
        if not plain_from and time.process_time() > _SECONDS_WITH_TABLES:
            plain_from = len(parts) + 1
            notes.append(f"It is so long that tables are plain text from page {plain_from:,} on.")
        try:
            parts.append(_page(pdf, len(parts), with_tables=not plain_from))
        except pdfium.PdfiumError:
            parts.append(Part("", remark="damaged"))
    if is_cut := len(parts) < len(pdf):
        notes.append(f"Only the first {len(parts):,} of its {len(pdf):,} pages could be read in the time allowed.")
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        notes.append("It is an XFA form, whose real pages only Adobe's programs show.")
    if attached := pdf.count_attachments():
        notes.append(f"The files attached to it ({attached:,}) are not read.")
    return Document("a PDF", "page", tuple(parts), tuple(notes), is_cut or any(p.remark == "damaged" for p in parts))


def draw(name: str, data: bytes, indexes: list[int]) -> list[bytes]:
    from ....pictures.decoding import LONGEST_SIDE, PIXELS  # It loads Pillow, which reading text does not need.

    pdf, pictures = _open(name, data), []
    for index in indexes:
        page, encoded = pdf[index], io.BytesIO()
        width, height = page.get_size()
        scale = min(LONGEST_SIDE / max(width, height), math.sqrt(PIXELS / (width * height))) * _MARGIN
        page.render(scale=scale).to_pil().save(encoded, "PNG", compress_level=1)
        pictures.append(encoded.getvalue())
    return pictures


def _open(name: str, data: bytes) -> Any:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise ToolError(f"{name} is locked with a password. Ask for a copy without one.") from None
        if error.err_code == raw.FPDF_ERR_SECURITY:
            raise ToolError(f"{name} is locked with a certificate or DRM. Ask for a copy that is not.") from None
        raise ToolError(f"{name} is a damaged or incomplete PDF.") from None
    pdf.init_forms()
    return pdf


def _page(pdf: Any, index: int, *, with_tables: bool) -> Part:
    page = pdf[index]
    text_page = page.get_textpage()
    plain = text_page.get_text_range().replace("\r\n", "\n").strip()
    is_garbled = len(_NO_CHARACTER.findall(plain)) * 3 > len(plain)
    covered = _share_of_pictures(page)
    if is_scanned := is_garbled or _is_picture(page, len(letters(plain)), covered):
        plain = "" if is_garbled else plain
    text = page_markdown(pdf, index, text_page, plain) if plain and with_tables and not is_scanned else plain
    annotations = "\n".join(dict.fromkeys(_annotations(pdf, page)))
    page.close()
    text = f"{text.replace(_SOFT_HYPHEN, '')}\n\n{annotations}".strip()
    remark = "scanned or drawn" if is_scanned else "with a picture, which look shows" * (covered > _LOGO)
    return Part(text, remark=remark, is_scanned=is_scanned)


def _share_of_pictures(page: Any) -> float:
    """How much of the page they cover. pypdfium2's own walk would make a Python object of every word and rule."""
    handle, covered, sides = page.raw, 0.0, [ctypes.c_float() for _ in range(4)]
    for index in range(raw.FPDFPage_CountObjects(handle)):
        if _has_picture(shape := raw.FPDFPage_GetObject(handle, index)) and raw.FPDFPageObj_GetBounds(shape, *sides):
            left, bottom, right, top = (side.value for side in sides)
            covered += (right - left) * (top - bottom)
    return covered and covered / float(page.get_width() * page.get_height())


def _has_picture(shape: Any) -> bool:
    if (kind := raw.FPDFPageObj_GetType(shape)) != raw.FPDF_PAGEOBJ_FORM:
        return bool(kind == raw.FPDF_PAGEOBJ_IMAGE)
    return any(_has_picture(raw.FPDFFormObj_GetObject(shape, at)) for at in range(raw.FPDFFormObj_CountObjects(shape)))


def _is_picture(page: Any, characters: int, covered: float) -> bool:
    if characters > _PAGE_NUMBER:
        return characters <= _STAMP and covered > 0.5
    return covered > 0 or sum(1 for _ in page.get_objects([raw.FPDF_PAGEOBJ_PATH])) >= _DRAWING


def _annotations(pdf: Any, page: Any) -> Iterator[str]:
    """A line for each form field and each comment, which are no part of a page's text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET:
            yield from _field(pdf.formenv, annotation)
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            author, text = (_string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"Contents"))
            if text:
                yield f"{{comment{f' by {author}' if author else ''}: {text}}}"
        raw.FPDFPage_CloseAnnot(annotation)


def _field(form: Any, annotation: Any) -> Iterator[str]:
    if not form:  # A program that merged or split the file has dropped its list of fields, and left them on the page.
        name, value = (_string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"V"))
        yield from [f"{{field {name}: {value}}}"] if value else []
        return
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind in (raw.FPDF_FORMFIELD_PUSHBUTTON, raw.FPDF_FORMFIELD_SIGNATURE):
        return
    name = _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
    label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        value = "not ticked" if value in ("", "Off") else f"ticked ({value})"
    yield f"{{field {name}{f' ({label})' if label and label != name else ''}: {value or '(empty)'}}}"


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    """PDFium's getters give the size first, and then fill a buffer with UTF-16."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())
