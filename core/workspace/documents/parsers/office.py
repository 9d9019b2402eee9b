"""Chooses the reader for a file of an office suite, and says why one can't be read."""

import re
import zipfile
import zlib

import anydoc
from lxml import etree
from python_calamine import CalamineError, PasswordError

from ....contracts.tool_error import ToolError
from ..document import Document, Part
from ..formats import OLE, ZIP
from . import sheets, slides, word
from .package import Package, markdown

_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
"""The stream in which Office wraps a file that has a password."""
_NO_PICTURES = "Pictures are left out."
_STRUCK = "Pictures, headers and comments are left out, and text that a tracked change deletes is ~~struck~~."
_DELETED_IN_RTF = re.compile(rb"(?<!\\)\\deleted(?![a-z])")
_DELETED_IN_DOC = re.compile(rb"\x00\x08(?=[\x01\x81].{0,100}?\x63\x48..\x64\x68)", re.DOTALL)
"""The property sprmCFRMarkDel, known by the deletion's author and date that follow it."""
_STRUCK_IN_DOC = b"\x37\x08"
"""sprmCFStrike. anydoc shows that, but takes deleted text for text that stands."""


def read(name: str, data: bytes) -> Document:
    locked = f"{name} is locked with a password. Ask for a copy without one."
    try:
        package = Package(name, data) if data.startswith(ZIP) else None
        if package.is_encrypted if package else data.startswith(OLE) and _ENCRYPTED in data:
            raise ToolError(locked)
        return _read(name, data, package)
    except (anydoc.EncryptedError, PasswordError):
        raise ToolError(locked) from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise ToolError(f"{name} is damaged or incomplete: its zip archive can't be opened.") from None
    except (anydoc.ConvertError, CalamineError, etree.XMLSyntaxError) as error:
        is_large = isinstance(error, anydoc.ResourceLimitError) or "limit exceeded" in str(error)
        problem = "too large or complex to read" if is_large else "damaged or incomplete"
        raise ToolError(f"{name} is {problem} ({str(error)[:200]}).") from None


def _read(name: str, data: bytes, package: Package | None) -> Document:
    match anydoc.format_from_bytes(data), package:
        case "xlsx" | "ods" as kind, _:
            return sheets.read(data, package, is_ods=kind == "ods")
        case "docx", Package() as package:
            return word.read_docx(package)
        case "odt", Package() as package:
            return word.read_odt(package)
        case "pptx", Package() as package:
            return slides.read_pptx(package)
        case "odp", Package() as package:
            return slides.read_odp(package)
        case "epub", _:
            return Document("an EPUB book", "", (Part(markdown(data, "epub")),), (_NO_PICTURES,))
        case "doc", _:
            text = markdown(_DELETED_IN_DOC.sub(_STRUCK_IN_DOC, data), "doc")
            return Document("an old Word file", "", (Part(text),), (_STRUCK,))
        case "rtf", _:
            text = markdown(_DELETED_IN_RTF.sub(rb"\\strike", data), "rtf")
            is_cut = not data.rstrip(b"\0\r\n ").endswith(b"}")
            return Document("an RTF file", "", (Part(text),), (_STRUCK, *["Its end is missing."] * is_cut), is_cut)
        case "ppt", _:
            return Document("an old PowerPoint file", "", (Part(markdown(data, "ppt")),), (slides.NOTES, _NO_PICTURES))
    raise ToolError(f"{name} is damaged, or is no kind of document that can be read. The shell can inspect it (file).")
