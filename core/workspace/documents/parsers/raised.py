"""Keeps raised digits apart from the number before them. As plain text, 10⁶ is 106, and 5,000 with note 1 is 5,0001."""

from typing import Any

_RAISED = str.maketrans("0123456789+-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")


def raised(text: str) -> str:
    return text.translate(_RAISED)


def raise_in_office(root: Any) -> None:
    """Word and Excel mark a run of text with `vertAlign`, and PowerPoint with `baseline`."""
    for look in root.iter("{*}rPr"):
        lift = look.get("baseline", "0")
        is_lifted = not lift.startswith(("0", "-"))
        if is_lifted or any("superscript" in mark.values() for mark in look.iterchildren("{*}vertAlign")):
            for text in look.itersiblings("{*}t", "{*}delText"):
                text.text = raised(text.text or "")


def raise_in_open_document(root: Any) -> None:
    styles = {
        style.get(f"{{{style.nsmap.get('style')}}}name")
        for style in root.iter("{*}style")
        for look in style.iterchildren("{*}text-properties")
        if not look.get(f"{{{style.nsmap.get('style')}}}text-position", "0").startswith(("0", "-", "sub"))
    }
    for span in root.iter("{*}span"):
        if span.text and styles.intersection(span.values()):
            span.text = raised(span.text)
