"""A draft's version of a repository's config, in which a change to upstreams alone is like any other file's."""

import os
from pathlib import Path

from ...sandbox.protection import upstreams
from ...workspace.undo.trees import are_files_of_one_mode
from ..layer.reading import hash_of
from ..layer.working_copy import WorkingCopy
from .paths import is_gitdir, replaced_gitdir


def is_config(working: WorkingCopy, path: str) -> bool:
    """Whether this is the config of a repository that the workspace has, and that the draft doesn't replace whole."""
    gitdir, name = os.path.split(path)
    if name != "config" or not gitdir or replaced_gitdir(working.ledger, path):
        return False
    return is_gitdir(working.real_files(), gitdir)


def sets_only_upstreams(working: WorkingCopy, path: str, before: str | None, after: str | None, files: Path) -> bool:
    """Whether this change is to nothing but upstreams in a config. The folder `files` has the new version."""
    if not (before and are_files_of_one_mode(before, after) and is_config(working, path)):
        return False
    old, new = upstreams.read(working.folder.bases / hash_of(before)), upstreams.read(files / path)
    return upstreams.are_all_that_changed(old, new)
