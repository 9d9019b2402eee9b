"""The functions that the daemon calls in the child. Each format's libraries are imported only when it is met."""

import io

from ..document import Document
from ..formats import HEAD, is_html_workbook, is_pdf


def parse(name: str, data: bytes) -> Document:
    """Raises `ToolError`, which calls the file `name`."""
    if is_pdf(name, data[:HEAD]):
        from . import pdf

        return pdf.read(name, data)
    if is_html_workbook(name, data[:HEAD]):
        from . import html_tables

        return html_tables.read(data)
    from . import office

    return office.read(name, data)


def draw(name: str, data: bytes, indexes: list[int]) -> list[bytes]:
    """Pictures of some pages of a PDF."""
    from . import pdf

    return pdf.draw(name, data, indexes)


def unpack(data: bytes, paths: list[str]) -> list[bytes]:
    """Some pictures of an office file. One that the file only links to is empty."""
    import zipfile

    with zipfile.ZipFile(io.BytesIO(data)) as package:
        return [package.read(path) if path in package.namelist() else b"" for path in paths]
