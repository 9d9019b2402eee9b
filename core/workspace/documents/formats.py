"""Tells a document by its first bytes, without parsing it."""

import codecs
import re
from pathlib import PurePosixPath

MAX_BYTES = 100_000_000
HEAD = 4096
"""How many of a file's bytes `is_document` needs."""
ZIP, OLE, RTF = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", b"{\\rtf"
_ZIPPED = re.compile(r"\.(doc[xm]?|dot[xm]|xls[xmb]?|xlt[xm]|pp[ts][xm]?|pot[xm]|o[dt][tsp]|epub)")
_FIRST_ENTRY = re.compile(rb"\[Content_Types\]|_rels/|docProps/|customXml/|word/|xl/|ppt/|mimetype")
_ENTRY_NAME_AT = 30
_HTML = re.compile(rb"\W*(\?xml[^>]*>\W*)?(!doctype html|html|head|meta|body|style|div|table)\b", re.IGNORECASE)


def is_document(name: str, head: bytes) -> bool:
    """The name counts only where the bytes leave a doubt."""
    if head.startswith(ZIP):
        return bool(_FIRST_ENTRY.match(head, _ENTRY_NAME_AT) or _ZIPPED.fullmatch(_suffix(name)))
    return head.startswith((OLE, RTF)) or is_pdf(name, head) or is_html_workbook(name, head)


def is_named_as_document(name: str) -> bool:
    """Whether programs would fail to open a text under this name. They do open one called .xls or .doc."""
    return _suffix(name) in (".pdf", ".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp")


def is_pdf(name: str, head: bytes) -> bool:
    """Readers take a PDF with something before its signature, but a text may merely mention the signature."""
    before, signature, _ = head[:1024].partition(b"%PDF-")
    return bool(signature) and (_suffix(name) == ".pdf" or not before.removeprefix(codecs.BOM_UTF8).strip())


def is_html_workbook(name: str, head: bytes) -> bool:
    """What many sites give as their export to Excel. It may be in UTF-16."""
    return _suffix(name) in (".xls", ".xlsx") and bool(_HTML.match(head[:HEAD].replace(b"\0", b"")))


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
