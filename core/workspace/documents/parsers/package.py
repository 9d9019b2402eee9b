"""The zip archive of XML that an office suite saves, and its way through anydoc."""

import io
import posixpath
import re
import zipfile
from typing import IO, Any

import anydoc
from lxml import etree

from ....contracts.tools import ToolError

MAX_UNPACKED = 200_000_000
"""The most bytes that a file's text may unpack to. Its pictures and films are never unpacked."""
_TEXT = (".xml", ".rels", ".xhtml", ".html", ".htm", ".bin", "mimetype")
_ESCAPE = re.compile(r"\\([\\`*_\[\]<>~$&#!])")

Element = Any


class Package:
    """A package whose XML can be changed before anydoc reads it."""

    def __init__(self, name: str, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._changed: dict[str, Element] = {}
        entries = [entry for entry in self._zip.infolist() if entry.filename.lower().endswith(_TEXT)]
        if (size := sum(entry.file_size for entry in entries)) > MAX_UNPACKED:
            raise ToolError(f"{name} unpacks to {size:,} bytes, which is over the limit of {MAX_UNPACKED:,}.")
        self.paths = {entry.filename for entry in entries}

    @property
    def is_encrypted(self) -> bool:
        manifest = "META-INF/manifest.xml"
        if any(entry.flag_bits & 1 for entry in self._zip.infolist()):
            return True
        return manifest in self.paths and b"encryption-data" in self._zip.read(manifest)

    @property
    def main(self) -> str:
        """The path of an Office file's main XML."""
        return next(iter(self.related("", "officeDocument").values()), "")

    def open(self, path: str) -> IO[bytes]:
        return self._zip.open(path)

    def xml(self, path: str) -> Element:
        """Changes to it count. What the package lacks is an empty element."""
        if path not in self.paths:
            return etree.Element("missing")
        if path not in self._changed:
            parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True)
            self._changed[path] = etree.fromstring(self._zip.read(path), parser)
        return self._changed[path]

    def add(self, path: str, root: Element) -> None:
        self.paths.add(path)
        self._changed[path] = root

    def relationships(self, path: str) -> Element:
        folder, name = posixpath.split(path)
        return self.xml(posixpath.join(folder, "_rels", f"{name}.rels"))

    def related(self, path: str, *kinds: str) -> dict[str, str]:
        """The paths that one XML file refers to as any of these kinds, by the ids of the references."""
        return {
            link.get("Id"): posixpath.normpath(posixpath.join("/", path, "..", link.get("Target", ""))).lstrip("/")
            for link in self.relationships(path)
            if link.get("Type", "").rpartition("/")[2] in kinds
        }

    def picture_notes(self) -> list[str]:
        count = sum(bool(re.match(r"(\w+/media|Pictures)/.", path)) for path in self._zip.namelist())
        return [f"The pictures in it ({count:,}) are not shown."] if count else []

    def markdown(self, kind: anydoc.Format) -> str:
        with zipfile.ZipFile(saved := io.BytesIO(), "w") as copy:
            for path in sorted(self.paths):
                changed = self._changed.get(path)
                copy.writestr(path, self._zip.read(path) if changed is None else etree.tostring(changed))
        return markdown(saved.getvalue(), kind)


def markdown(data: bytes, kind: anydoc.Format) -> str:
    """Without Markdown's escapes, behind which neither a search nor the mask for secrets would find a text."""
    return _ESCAPE.sub(r"\1", anydoc.to_markdown_bytes(data, kind, ocr="reject")).strip()


def attribute(element: Element, name: str) -> str:
    """In whichever namespace, since strict and transitional files differ only in those."""
    return next((str(value) for key, value in element.items() if key.endswith(f"}}{name}")), "")


def sibling_tag(element: Element, name: str) -> str:
    """A tag in the element's own namespace."""
    return f"{{{etree.QName(element).namespace}}}{name}"
