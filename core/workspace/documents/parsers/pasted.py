"""Marks where each picture stands in an office file's text, so that the model can ask to see it."""

from dataclasses import replace

from ..document import MARK, Document, Part, mark
from .package import Element, Package, attribute, sibling_tag

_CAPTION = 40
"""The most letters and digits that may be the mere caption or title of a scan."""


class Pasted:
    """The pictures that were pasted into one file. anydoc gives a picture's description, so the mark goes there."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._numbers: dict[str, int] = {}

    def mark_in_office(self, path: str) -> None:
        images = self._package.related(path, "image")
        for picture in self._package.xml(path).iter("{*}blip", "{*}imagedata"):
            if (image := images.get(attribute(picture, "embed") or attribute(picture, "id"))) is None:
                continue
            for old in picture.iterancestors("{*}pict", "{*}object"):  # Word's older form, which anydoc passes over.
                old.addnext(text := old.makeelement(sibling_tag(old, "t")))
                text.text = self._mark(image)
            for frame in picture.iterancestors("{*}pic", "{*}inline", "{*}anchor"):
                for about in (*frame.findall("{*}nvPicPr/{*}cNvPr"), *frame.findall("{*}docPr")):
                    about.set("descr", f"{self._mark(image)} {about.get('descr', '')}".strip())

    def mark_in_open_document(self, root: Element) -> None:
        for frame in root.iter("{*}frame"):
            images = [attribute(each, "href") for each in frame.iterchildren("{*}image")]
            if images and images[-1] in self._package.media:  # The last is the one that any program can show.
                if (title := frame.find("{*}title")) is None:
                    frame.append(title := frame.makeelement(f"{{{frame.nsmap.get('svg')}}}title"))
                title.text = f"{self._mark(images[-1])} {title.text or ''}".strip()

    def on_sheet(self, path: str) -> list[str]:
        """A line for each picture that floats over a sheet."""
        drawings = self._package.related(path, "drawing").values()
        return [self._mark(image) for each in drawings for image in self._package.related(each, "image").values()]

    def added_to(self, document: Document) -> Document:
        shown = {int(number) for part in document.parts for number in MARK.findall(part.text)}
        others = len(self._package.media - {path for path, number in self._numbers.items() if number in shown})
        notes = [f"{others:,} of its pictures, such as backgrounds or logos, can't be shown."] * bool(others)
        parts = tuple(map(self._scanned_if_bare, document.parts)) if self._numbers else document.parts
        return replace(document, parts=parts, notes=(*document.notes, *notes), pictures=tuple(self._numbers))

    def _scanned_if_bare(self, part: Part) -> Part:
        """The rest of a mark's line is the picture's description, which is often just the name of its file."""
        words = "".join(MARK.split(line, 1)[0] for line in part.text.split("\n"))
        return replace(part, is_scanned=bool(MARK.search(part.text)) and sum(map(str.isalnum, words)) <= _CAPTION)

    def _mark(self, image: str) -> str:
        return mark(self._numbers.setdefault(image, len(self._numbers) + 1))
