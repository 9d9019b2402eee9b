"""What the child that runs a parser can reach, and what the daemon takes from it."""

import socket
import sys

import pytest

from sayso.core.limits.capped_process import CappedProcess, ChildError, TooCostly
from tests.core.limits import trials


@pytest.fixture(autouse=True)
def importable(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)


def test_the_child_reaches_only_libraries(tmp_path, monkeypatch, needs):
    needs(sys.platform == "linux" and __import__("py_landlock").get_abi_version(), "Landlock")
    (secret := tmp_path / ".env").write_text("TOKEN=1")
    monkeypatch.setenv("TEST_SECRET", "1")
    monkeypatch.syspath_prepend(tmp_path)  # As the folder in which `python -m sayso` starts is.
    with socket.create_server(("127.0.0.1", 0)) as server, CappedProcess(5) as child:
        assert child.call(trials.reach, str(secret), server.getsockname()[1]) == ["import"]


def test_the_child_loads_a_package_that_was_installed_as_links(tmp_path, monkeypatch):
    for name in ("linked/__init__.py", "linked-1.dist-info/METADATA"):
        real, link = tmp_path / "cache" / name, tmp_path / "site" / name
        for file in (real, link):
            file.parent.mkdir(parents=True)
        real.write_text("WORD = 'found'")
        link.symlink_to(real)
    monkeypatch.syspath_prepend(tmp_path / "site")
    with CappedProcess(5) as child:
        assert child.call(trials.load, "linked") == "found"


def test_an_answer_is_plain_data_of_the_declared_type():
    with CappedProcess(5) as child:
        assert child.call(trials.echo, ("é\udc80\n", b"\xff")) == ("é\udc80\n", b"\xff")
        for other in (ValueError("an object"), ["too short"], {"$bytes": 1}):
            with pytest.raises(ChildError):
                child.call(trials.echo, other)


@pytest.mark.slow
def test_a_child_that_only_waits_is_ended():
    with pytest.raises(TooCostly, match="1 seconds"), CappedProcess(1) as child:
        child.call(trials.sleep)
