"""Finds what the browser needs on this machine, and works out the few folders that it may see."""

import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import certifi

from ..sandbox.sandbox import Sandbox
from ..sandbox.view import View, real

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome-stable", "google-chrome")
_LIBRARIES = ("playwright", "greenlet", "pyee", "typing_extensions")
_WORKER = real(__file__).with_name("worker")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)
_START = "import sys, asyncio; sys.path += {path!r}; from worker.serving import serve; asyncio.run(serve({descriptor}))"


@dataclass(frozen=True, slots=True)
class Lack:
    """Something that the browser needs and this machine doesn't have."""

    what: str
    fix: str


@dataclass
class Machine:
    """This machine, as far as the browser depends on it. The first use of each property blocks."""

    sandbox: Sandbox

    @cached_property
    def can_browse(self) -> bool:
        return not any(self.lacks())

    def lacks(self) -> Iterator[Lack]:
        """The one that takes longest to find out comes last."""
        named = self.sandbox.config.settings.browser.program
        if not find_spec("playwright"):
            yield Lack("Playwright is not installed", "Install Sayso with the extra `browser`.")
        if self.program is None:
            what = f"{named} is not a program" if named else "Chromium is not on PATH"
            yield Lack(what, "Install the package chromium, or name the program in browser.program.")
        elif self.program.name == "snap" or self.program.is_relative_to("/snap"):
            fix = "Install Chrome, or a Chromium that is no snap, and name it in browser.program."
            yield Lack("Chromium is a snap, which can't run in the sandbox", fix)
        if self.sandbox.backend.kind != "bubblewrap":
            fix = "Install bubblewrap, and allow it user namespaces (docs/security.md)."
            yield Lack("the sandbox is not bubblewrap, and the browser runs in no other", fix)

    @cached_property
    def program(self) -> Path | None:
        named = self.sandbox.config.settings.browser.program
        found = (self._which(str(name)) for name in ([named] if named else _PROGRAMS))
        return next((real(path) for path in found if path), None)

    @cached_property
    def own_roots(self) -> list[str]:
        """The certificates in `SSL_CERT_FILE` that are not the public ones, which Chromium has already."""
        if not self.sandbox.config.network.trust.is_custom:
            return []
        public = {"".join(root.split()) for root in _CERTIFICATE.findall(certifi.contents())}
        trusted = _CERTIFICATE.findall(self.sandbox.config.network.trust.pem.decode(errors="replace"))
        return [root for root in trusted if "".join(root.split()) not in public]

    @cached_property
    def can_add_roots(self) -> bool:
        return bool(self._which("certutil"))

    def view(self) -> View:
        """The system, Python, Playwright and Chromium, all for reading only."""
        assert self.program
        python = [real(sys.executable), Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix, "lib")]
        is_among_users_files = self.sandbox.user_home.is_relative_to(self.program.parent)
        chromium = self.program if is_among_users_files else self.program.parent
        return self.sandbox.own_program(_WORKER, [*python, *_libraries(), chromium])

    def command(self, descriptor: int) -> list[str]:
        """What starts the worker, which talks over this descriptor."""
        path = list(dict.fromkeys(str(part.parent) for part in (_WORKER, *_libraries())))
        return [str(real(sys.executable)), "-I", "-S", "-B", "-c", _START.format(path=path, descriptor=descriptor)]

    def _which(self, name: str) -> str | None:
        return shutil.which(name, path=self.sandbox.trusted_path(Path.cwd()))


def _libraries() -> list[Path]:
    """The folder of each package, or the file of a single module."""
    origins = (Path(spec.origin) for spec in map(find_spec, _LIBRARIES) if spec and spec.origin)
    return [real(origin.parent if origin.stem == "__init__" else origin) for origin in origins]
