"""Reads a presentation slide by slide. anydoc runs slides together, so one with a marker is put before each."""

import copy
import uuid

from lxml import etree

from ..document import Document, Part
from .package import Element, Package, attribute
from .pasted import Pasted
from .raised import raise_in_office, raise_in_open_document

NOTES = "Speaker's notes are quoted with >."
_PPTX_MARKER = """<p:sld xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main"
xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"><p:cSld><p:spTree><p:sp><p:txBody>
<a:p><a:r><a:t>{}</a:t></a:r></a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>"""
_ODP_MARKER = """<d:page xmlns:d="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"
xmlns:t="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><d:frame><d:text-box><t:p>{}</t:p></d:text-box></d:frame>
</d:page>"""


def read_pptx(package: Package) -> Document:
    main, marker, hidden, pasted = package.main, uuid.uuid4().hex, [], Pasted(package)
    paths, links = package.related(main, "slide"), package.relationships(main)
    link_of = {link.get("Id"): link for link in links}
    for number, slide in enumerate(package.xml(main).findall("{*}sldIdLst/{*}sldId")):
        key, new_key = attribute(slide, "id"), f"marker{number}"
        root = package.xml(paths.get(key, ""))
        raise_in_office(root)
        pasted.mark_in_office(paths.get(key, ""))
        hidden.append(root.get("show") in ("0", "false"))
        package.add(f"{new_key}.xml", etree.fromstring(_PPTX_MARKER.format(marker)))
        links.append(_copied(link_of[key], {"Id": new_key, "Target": f"/{new_key}.xml"}))
        slide.addprevious(_copied(slide, {name: new_key for name in slide.attrib if name.endswith("}id")}))
    texts = package.markdown("pptx").split(marker)[1:] if hidden else []
    return pasted.added_to(_document("a PowerPoint file", texts, hidden))


def read_odp(package: Package) -> Document:
    root, marker, hidden, pasted = package.xml("content.xml"), uuid.uuid4().hex, [], Pasted(package)
    pasted.mark_in_open_document(root)
    raise_in_open_document(root)
    hiding = {
        attribute(style.getparent(), "name")
        for style in root.iter("{*}drawing-page-properties")
        if attribute(style, "visibility") == "hidden"
    }
    etree.strip_elements(root, "{*}page-number", with_tail=False)  # It holds a placeholder, and not the number.
    for slide in root.findall("{*}body/{*}presentation/{*}page"):
        hidden.append(attribute(slide, "style-name") in hiding)
        slide.addprevious(etree.fromstring(_ODP_MARKER.format(marker)))
    return pasted.added_to(_document("an OpenDocument presentation", package.markdown("odp").split(marker)[1:], hidden))


def _copied(element: Element, changes: dict[str, str]) -> Element:
    made = copy.copy(element)
    made.attrib.update(changes)
    return made


def _document(kind: str, texts: list[str], hidden: list[bool]) -> Document:
    parts = (Part(text.strip(), remark="hidden" if hides else "") for text, hides in zip(texts, hidden, strict=True))
    return Document(kind, "slide", tuple(parts), (NOTES,))
