"""Writes out the signs and form fields that a Word file holds as something other than text, which anydoc drops."""

from .package import Element, attribute, sibling_tag

_FONTS = {
    "Symbol": dict(zip("abdlmpsDSW-\xa3\xb0\xb1\xb3\xb4\xb8\xb9\xbb", "αβδλμπσΔΣΩ-≤°±≥×÷≠≈", strict=True)),
    "Wingdings": dict(zip("oqx\xa8\xfb\xfc\xfd\xfe", "☐☐☒☐✗✓☒☑", strict=True)),
    "Wingdings 2": dict(zip("OPRST\xa3", "✗✓☑☒☒☐", strict=True)),
}
"""The characters that bear on a meaning, by their places in the fonts of Word's Insert Symbol."""
_OFF = ("0", "false", "off")


def write_signs(root: Element) -> None:
    for hyphen in list(root.iter("{*}noBreakHyphen")):
        _become_text(hyphen, "-")
    for symbol in list(root.iter("{*}sym")):
        place = chr(int(attribute(symbol, "char")[-2:] or "0", 16))
        _become_text(symbol, _FONTS.get(attribute(symbol, "font"), {}).get(place, "{symbol}"))
    for form in list(root.iter("{*}ffData")):
        if value := _chosen(form):
            form.getparent().addprevious(text := form.makeelement(sibling_tag(form, "t")))
            text.text = value


def _become_text(element: Element, text: str) -> None:
    element.clear()
    element.tag, element.text = sibling_tag(element, "t"), text


def _chosen(form: Element) -> str:
    """The state of a check box or a list. A field for text holds its value as text already."""
    for box in form.iterchildren("{*}checkBox"):
        states = box.findall("{*}checked") or box.findall("{*}default")
        return "☒" if states and attribute(states[0], "val") not in _OFF else "☐"
    for choices in form.iterchildren("{*}ddList"):
        states = choices.findall("{*}result") or choices.findall("{*}default")
        index = int(attribute(states[0], "val") or 0) if states else 0
        return "".join(attribute(entry, "val") for entry in choices.findall("{*}listEntry")[index : index + 1])
    return ""
