"""The zip archive of XML that an office suite saves, and its way through anydoc."""

import io
import posixpath
import re
import zipfile
from typing import IO, Any

import anydoc
from lxml import etree

from ....contracts.tool_error import ToolError

MAX_UNPACKED = 200_000_000
"""The most bytes that a file's text may unpack to. Its pictures and films don't count."""
_TEXT = (".xml", ".rels", ".xhtml", ".html", ".htm", ".bin", "mimetype")
_CHART = re.compile(r"/charts/chart\w*\.xml$")
_MEDIA = re.compile(r"((\w+/)?media|Pictures)/.")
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
        self.media = {path for path in self._zip.namelist() if _MEDIA.match(path)}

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

    def markdown(self, kind: anydoc.Format) -> str:
        for path in self.paths:
            if _CHART.search(path):
                _fill_gaps(self.xml(path))
        return markdown(self.saved(), kind)

    def saved(self) -> bytes:
        """Its text, with the changes."""
        with zipfile.ZipFile(saved := io.BytesIO(), "w") as copy:
            for path in sorted(self.paths):
                changed = self._changed.get(path)
                copy.writestr(path, self._zip.read(path) if changed is None else etree.tostring(changed))
        return saved.getvalue()


def _fill_gaps(chart: Element) -> None:
    """A chart's series leaves out its empty points, and anydoc would give the later ones to the wrong labels."""
    for point in list(chart.iter("{*}pt")):
        before = point.getprevious()
        first = int(before.get("idx", 0)) + 1 if before is not None and before.tag == point.tag else 0
        for index in range(first, int(point.get("idx", 0))):
            point.addprevious(empty := point.makeelement(point.tag, idx=str(index)))
            etree.SubElement(empty, sibling_tag(point, "v")).text = " "


def markdown(data: bytes, kind: anydoc.Format) -> str:
    """Without Markdown's escapes, behind which neither a search nor the mask for secrets would find a text."""
    return _ESCAPE.sub(r"\1", anydoc.to_markdown_bytes(data, kind, ocr="reject")).strip()


def attribute(element: Element, name: str) -> str:
    """In whichever namespace, since strict and transitional files differ only in those."""
    return next((str(value) for key, value in element.items() if key.endswith(f"}}{name}")), "")


def sibling_tag(element: Element, name: str) -> str:
    """A tag in the element's own namespace."""
    return f"{{{etree.QName(element).namespace}}}{name}"
