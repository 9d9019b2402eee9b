"""What the worker may answer. It handles strangers' pages, so each answer is checked before it is used."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, Base64Bytes, BaseModel, ConfigDict, Field

from ..text.markup import clip

T = TypeVar("T")

Line = Annotated[str, AfterValidator(lambda text: clip(text, 2500))]
Digest = Annotated[str, Field(max_length=64)]


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Reply(_Checked, Generic[T]):
    """The answer to one request: its value, or why there is none."""

    value: T | None = None
    error: Line = ""


class PageText(_Checked):
    """A page as the model reads it."""

    url: str = ""
    title: Line = ""
    snapshot: str = Field(default="", max_length=1_000_000)
    links: list[str] = Field(default=[], max_length=5000)
    notes: list[Line] = Field(default=[], max_length=10)
    fault: Line = ""
    """Which step failed, and why."""


class Element(_Checked):
    """An element that a call names."""

    label: Line
    """Its role and name."""
    digest: Digest
    origin: str
    """That of the frame in which it stands."""
    link: str
    """Where it leads, if it is a plain link."""
    sends_to: str
    """The address of its form."""


class Inspection(_Checked):
    """What a card is drawn from."""

    url: str
    elements: list[Element]
    content: Digest
    """Stands for the page's text and the values of its fields."""
    picture: Base64Bytes


class File(_Checked):
    """A download or a screenshot."""

    name: Line
    data: Base64Bytes


class Cookie(_Checked):
    """One cookie. Its other attributes are kept as Playwright gives them."""

    model_config = ConfigDict(extra="allow")

    name: str
    domain: str
    path: str


class OriginData(_Checked):
    """What one origin keeps in `localStorage` and IndexedDB."""

    model_config = ConfigDict(extra="allow")

    origin: str


class Storage(_Checked):
    """All that sites keep in a browser."""

    cookies: list[Cookie] = []
    origins: list[OriginData] = []

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
