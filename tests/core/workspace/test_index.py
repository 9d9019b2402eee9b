"""A search that is kept up to date finds what a new one would, and doesn't walk the workspace to do so."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.core.sandbox.protection.repositories import Repositories
from sayso.core.secrets.env_files import MAX_ENTRIES, EnvFiles
from sayso.core.workspace.index.events import can_follow
from sayso.core.workspace.index.indexes import MAX_INDEXES, Indexes

FOLDERS = st.lists(st.sampled_from(["a", "b", "vendor", "node_modules", ".envs", ".git"]), max_size=2).map("/".join)
NAMES = st.sampled_from([".env", "prod.env", "go.mod", ".git", "a", "b", "vendor"])
PATHS = st.builds(os.path.join, FOLDERS, NAMES)
CHANGES = st.tuples(st.sampled_from(["file", "file", "folder", "remove", "move", "link", "look"]), PATHS, PATHS)


@pytest.fixture
def indexes(needs, tmp_path):
    needs(can_follow(tmp_path), "inotify on a local disk")
    with contextlib.closing(Indexes()) as made:
        yield made


def crowd(folder, count=60):
    """Makes the tree large enough for an index."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "first").touch()
    for number in range(count):
        os.link(folder / "first", f"{folder}/{number}")


def afresh(search):
    search.run(lambda folder: None)
    return sorted(search.found)


def change(kind, path, other):
    with contextlib.suppress(OSError):
        if kind == "remove":
            shutil.rmtree(path, ignore_errors=True)
            path.unlink()
        elif kind == "move":
            path.rename(other)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            {"file": path.touch, "folder": path.mkdir, "link": lambda: path.symlink_to(other)}[kind]()


@settings(max_examples=60, deadline=None)
@given(st.lists(CHANGES, min_size=10, max_size=40))
def test_after_any_changes_an_index_finds_what_a_new_search_does(changes):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Indexes()) as indexes:
        top = Path(folder).resolve()
        crowd(top / "data")
        for kind, path, other in [("look", "", ""), *changes, ("look", "", "")]:
            if kind != "look":
                change(kind, top / path, top / other)
                continue
            assert set(indexes.find(EnvFiles(top))) >= set(afresh(EnvFiles(top)))
            assert all(map(os.path.lexists, indexes.find(EnvFiles(top))))
            assert indexes.find(Repositories(top)) == afresh(Repositories(top))


def test_only_a_new_folder_is_read(indexes, tmp_path):
    read = []

    class Recorded(EnvFiles):
        def _walk(self, top, follow):
            read.append(top)
            return super()._walk(top, follow)

    crowd(tmp_path)
    assert indexes.find(Recorded(tmp_path)) == []
    (tmp_path / ".env").touch()
    (tmp_path / "api/deep").mkdir(parents=True)
    (tmp_path / "api/deep/.env").touch()
    assert indexes.find(Recorded(tmp_path)) == [f"{tmp_path}/.env", f"{tmp_path}/api/deep/.env"]
    assert read == [str(tmp_path), f"{tmp_path}/api"]


def test_nothing_is_missed_in_a_flood_or_when_the_workspace_is_replaced(indexes, tmp_path):
    top = tmp_path / "work"
    crowd(top)
    assert indexes.find(EnvFiles(top)) == []
    for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 4 + 1):
        os.rename(f"{top}/first", f"{top}/second")
        os.rename(f"{top}/second", f"{top}/first")
    (top / ".env").touch()
    assert indexes.find(EnvFiles(top)) == [f"{top}/.env"]

    top.rename(tmp_path / "old")
    crowd(top)
    (top / "new.env").touch()
    assert indexes.find(EnvFiles(top)) == [f"{top}/new.env"]


@pytest.mark.slow
def test_a_file_beyond_the_limit_is_found_once_the_tree_has_shrunk(indexes, tmp_path):
    top = tmp_path / "work"
    crowd(top / "data", MAX_ENTRIES + 6000)
    crowd(top / "apps/api", 1000)
    (top / "apps/api/.env").touch()
    assert indexes.find(EnvFiles(top)) == []
    (top / "data").rename(tmp_path / "data")
    assert indexes.find(EnvFiles(top)) == [f"{top}/apps/api/.env"]


def test_many_workspaces_take_only_a_share_of_the_users_inotify(indexes, tmp_path):
    def instances():
        return sum("inotify" in os.path.realpath(entry) for entry in Path("/proc/self/fd").iterdir())

    before = instances()
    for number in range(MAX_INDEXES + 3):
        crowd(tmp_path / str(number))
        indexes.find(EnvFiles(tmp_path / str(number)))
    assert instances() - before == MAX_INDEXES
    (tmp_path / "0/.env").touch()
    assert indexes.find(EnvFiles(tmp_path / "0")) == [f"{tmp_path}/0/.env"]
