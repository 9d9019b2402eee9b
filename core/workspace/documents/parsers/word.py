"""Reads Word and OpenDocument text. anydoc leaves out tracked changes, comments and headers, so they are written in."""

from collections.abc import Iterable

from lxml import etree

from ..document import Document, Part
from .package import Element, Package, attribute, sibling_tag
from .pasted import Pasted
from .raised import raise_in_office, raise_in_open_document
from .word_signs import write_signs

_CHANGES = {"ins": "inserted", "moveTo": "inserted", "del": "deleted", "moveFrom": "deleted"}
_TRACKED = "It has tracked changes that nobody has accepted yet, shown as {inserted: …} and {deleted: …}."
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def read_docx(package: Package) -> Document:
    main, pasted = package.main, Pasted(package)
    comments = {
        attribute(comment, "id"): _comment(attribute(comment, "author"), _docx_text(comment))
        for path in package.related(main, "comments").values()
        for comment in package.xml(path)
    }
    has_changes = False
    for path in (main, *package.related(main, "footnotes", "endnotes").values()):
        root = package.xml(path)
        pasted.mark_in_office(path)
        write_signs(root)
        raise_in_office(root)
        for reference in list(root.iter("{*}commentReference")):
            reference.getparent().addnext(_run(reference, comments.get(attribute(reference, "id"), "")))
        for change in list(root.iter(*(f"{{*}}{tag}" for tag in _CHANGES))):
            if _docx_text(change):
                has_changes = True
                _spell_out(change)
    margins = [
        (kind, _docx_text(package.xml(path)))
        for kind in ("header", "footer")
        for path in package.related(main, kind).values()
    ]
    return pasted.added_to(_document("a Word file", package.markdown("docx"), margins, has_changes))


def _spell_out(change: Element) -> None:
    change.insert(0, _run(change, f"{{{_CHANGES[etree.QName(change).localname]}: "))
    change.append(_run(change, "}"))
    change.tag = sibling_tag(change, "ins")
    for text in change.iter("{*}delText"):
        text.tag = sibling_tag(text, "t")


def _run(beside: Element, text: str) -> Element:
    run = etree.Element(sibling_tag(beside, "r"))
    etree.SubElement(run, sibling_tag(beside, "t"), {_SPACE: "preserve"}).text = text
    return run


def _docx_text(element: Element) -> str:
    pieces = element.iter("{*}t", "{*}delText", "{*}p", "{*}tab", "{*}br")
    return "".join(piece.text or "" if piece.tag.endswith(("}t", "}delText")) else " " for piece in pieces)


def read_odt(package: Package) -> Document:
    root, pasted = package.xml("content.xml"), Pasted(package)
    pasted.mark_in_open_document(root)
    raise_in_open_document(root)
    regions = {attribute(region, "id"): region for region in root.iter("{*}changed-region")}
    has_changes = False
    for mark in list(root.iter("{*}change", "{*}change-start", "{*}change-end")):
        region = regions.get(attribute(mark, "change-id"))
        if region is not None and region.find("{*}format-change") is None:
            has_changes = True
            words = {"change": f"{{deleted: {_odt_text(region)}}}", "change-start": "{inserted: ", "change-end": "}"}
            mark.tail = words[etree.QName(mark).localname] + (mark.tail or "")
    for note in list(root.iter("{*}annotation")):
        note.tail = _comment(note.findtext("{*}creator", ""), _odt_text(note)) + (note.tail or "")
        note.clear(keep_tail=True)
    styles = package.xml("styles.xml")
    margins = [(kind, _odt_text(each)) for kind in ("header", "footer") for each in styles.iter(f"{{*}}{kind}")]
    return pasted.added_to(_document("an OpenDocument text", package.markdown("odt"), margins, has_changes))


def _odt_text(element: Element) -> str:
    return " ".join("".join(paragraph.itertext()) for paragraph in element.iter("{*}p", "{*}h"))


def _comment(author: str, text: str) -> str:
    return f" {{comment{f' by {author}' if author else ''}: {text.strip()}}} "


def _document(kind: str, body: str, margins: Iterable[tuple[str, str]], tracked: bool) -> Document:
    lines = dict.fromkeys(f"{{{place}: {' '.join(text.split())}}}" for place, text in margins if text.strip())
    return Document(kind, "", (Part("\n\n".join([*lines, body]).strip()),), (_TRACKED,) * tracked)
