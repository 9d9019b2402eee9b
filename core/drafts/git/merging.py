"""Joins two commits without a working tree.

Files are merged as a draft's own files are, so the commit and the files agree. That also needs no recent git, and no
merge driver from the draft's config has a say.
"""

from dataclasses import replace

from ...workspace.merge import merge
from ...workspace.text import MAX_FILE
from .running import Git

SCRATCH_INDEX = "sayso-index"
"""A file in git's folder, in the layer."""
_FILE_MODES = ("100644", "100755")


def merged_tree(git: Git, theirs: str, ours: str) -> str | None:
    """The tree with the changes of both commits. None if they conflict."""
    git = replace(git, env={"GIT_INDEX_FILE": str(git.view.workspace / git.gitdir / SCRATCH_INDEX)})
    stage_merge(git, theirs, ours)
    stages: dict[str, list[tuple[str, str]]] = {}
    for row in git.paths("ls-files", "--unmerged", "-z"):
        heading, _, path = row.partition("\t")
        mode, blob, _ = heading.split()
        stages.setdefault(path, []).append((mode, blob))
    resolved = []
    for path, versions in stages.items():
        entry = _merged_file(git, versions)
        if entry is None:
            return None
        resolved.append(f"{entry}\t{path}\0")
    if resolved:
        git("update-index", "-z", "--index-info", given="".join(resolved))
    return git.tried("write-tree")


def stage_merge(git: Git, head: str, other: str) -> None:
    """Fill the index as `git merge` would. Each file that both commits changed is left unmerged."""
    base = git.tree(git.tried("merge-base", head, other))
    git("read-tree", head)
    git("read-tree", "-i", "-m", "--aggressive", base, head, other)


def _merged_file(git: Git, versions: list[tuple[str, str]]) -> str | None:
    """The `MODE ID` of the merge of a file's base, their version and ours. None if there is none."""
    if len(versions) != 3 or any(mode not in _FILE_MODES for mode, _ in versions):
        return None
    (base_mode, base), (their_mode, theirs), (our_mode, ours) = versions
    mode = their_mode if our_mode == base_mode else our_mode
    if ours in (base, theirs):
        return f"{mode} {theirs}"
    if theirs == base:
        return f"{mode} {ours}"
    blobs = (base, ours, theirs)
    sizes = git("cat-file", "--batch-check=%(objectsize)", given="\n".join(blobs)).split()
    if not all(size.isdigit() and int(size) <= MAX_FILE for size in sizes):
        return None
    merged = merge(*(git.output(["cat-file", "blob", blob]) for blob in blobs))
    if merged is None or not merged.clean:
        return None
    return f"{mode} {git.output(['hash-object', '-w', '--stdin'], merged.data).decode().strip()}"
