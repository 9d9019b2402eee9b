"""Changes a folder at random, and takes pictures of it. Tests import it, and commands run its text in a draft."""

import contextlib
import json
import os
import random
import shutil
import stat
import sys

NAMES = ("a", "b", "c", "a.txt", "a b", "-x", "line\nbreak", "caf\udce9", "ü,:\\", ".wh.a", " ", "a-1")
PERSONS = b"person"
"""Begins each line that a person writes. The agent removes no such line that it can see."""
_MARKERS = (b"<<<<<<< draft\n", b"=======\n", b">>>>>>> workspace\n")


def paths_in(top):
    """All that is below a folder, in a fixed order. No link is followed."""
    found = (os.path.join(folder, name) for folder, folders, files in os.walk(top) for name in folders + files)
    return sorted(found)


def kind_of(path):
    kinds = {stat.S_IFDIR: "folder", stat.S_IFREG: "file", stat.S_IFLNK: "link"}
    return kinds.get(stat.S_IFMT(os.lstat(path).st_mode), "special")


def read(path):
    with open(path, "rb") as file:
        return file.read()


def picture(top):
    """Each path's kind, its mode, and its content or target."""
    entries = {}
    for path in paths_in(top):
        kind, content = kind_of(path), ""
        if kind == "file":
            content = read(path).decode("latin-1")
        elif kind == "link":
            content = os.readlink(path)
        entries[os.path.relpath(path, top)] = [kind, stat.S_IMODE(os.lstat(path).st_mode), content]
    return entries


def remove(path):
    if kind_of(path) != "folder":
        os.unlink(path)
        return
    for folder in (path, *paths_in(path)):
        if kind_of(folder) == "folder" and not os.lstat(folder).st_mode & stat.S_IWUSR:
            os.chmod(folder, 0o755)
    shutil.rmtree(path)


class Changer:
    """Makes the changes that a seed stands for. One that the system refuses is passed over."""

    def __init__(self, top, seed, author=b"agent"):
        self.top, self.random, self.author = str(top), random.Random(seed), author

    def fill(self):
        """Make a tree to begin with."""
        making = [self.add_file] * 5 + [self.add_folder] * 4 + [self.add_link, self.add_hard_link, self.change_mode]
        self._make(making, 16)

    def change(self, count):
        adding = [self.add_file, self.add_folder, self.add_link, self.add_hard_link]
        editing = [self.append, self.prepend, self.change_mode, self.touch, self.add_attribute, self.add_when_read_only]
        replacing = [self.delete, self.rename, self.rename_over, self.replace, self.replace, self.make_again]
        self._make(adding + editing + replacing + ([] if self.author == PERSONS else [self.add_pipe]), count)

    def add_file(self, path=None):
        with open(path or self._new(), "xb") as file:
            file.write(self.random.choice([b"", b"\0\xff\n", b"one\ntwo\nthree\n", b"1\n2\n3\n"]) + self._line())

    def add_folder(self, path=None):
        path = path or self._new()
        os.mkdir(path)
        for name in self.random.sample(NAMES[:4], self.random.randrange(3)):
            self.add_file(os.path.join(path, name))

    def add_link(self, path=None):
        os.symlink(self.random.choice([*NAMES, ".", "../a", "/usr"]), path or self._new())

    def add_hard_link(self):
        os.link(self._old("file"), self._new())

    def add_pipe(self, path=None):
        os.mkfifo(path or self._new())

    def add_when_read_only(self):
        folder = self._old("folder")
        os.chmod(folder, 0o755)
        try:
            self.add_file(os.path.join(folder, self.random.choice(NAMES)))
        finally:
            os.chmod(folder, 0o555)

    def append(self):
        with open(self._old("file"), "ab") as file:
            file.write(self._line())

    def prepend(self):
        """As an editor saves: a new file takes the old one's name."""
        path = self._old("file")
        content = self._line() + read(path)
        with open(f"{path}~", "xb") as file:
            file.write(content)
        os.replace(f"{path}~", path)

    def change_mode(self):
        path = self._old("file", "folder")
        modes = [0o600, 0o755, 0o444, 0o4755, 0o2644] if kind_of(path) == "file" else [0o700, 0o555, 0o1777, 0o755]
        os.chmod(path, self.random.choice(modes))

    def touch(self):
        os.utime(self._old("file", "folder"))

    def add_attribute(self):
        if self.author != PERSONS:
            os.setxattr(self._old("file", "folder"), "user.drafted", b"yes")

    def delete(self):
        remove(self._victim())

    def rename(self):
        """`shutil.move` copies what an overlay refuses to rename."""
        source, target = self._victim(), self._new()
        if not os.path.lexists(target) and not target.startswith(f"{source}/"):
            shutil.move(source, target)

    def rename_over(self):
        os.replace(self._victim(), self._victim())

    def replace(self):
        path = self._victim()
        remove(path)
        others = [] if self.author == PERSONS else [self.add_pipe]
        self.random.choice([self.add_file, self.add_folder, self.add_link, *others])(path)

    def make_again(self):
        folder = self._victim("folder")
        remove(folder)
        self.add_folder(folder)

    def _make(self, changes, count):
        for _ in range(count):
            with contextlib.suppress(OSError, IndexError):
                self.random.choice(changes)()

    def _line(self):
        return b"%b %x\n" % (self.author, self.random.getrandbits(32))

    def _old(self, *kinds):
        return self.random.choice([path for path in paths_in(self.top) if not kinds or kind_of(path) in kinds])

    def _new(self):
        folders = [self.top, *(path for path in paths_in(self.top) if kind_of(path) == "folder")]
        return os.path.join(self.random.choice(folders), self.random.choice(NAMES))

    def _victim(self, *kinds):
        path = self._old(*kinds)
        files = [one for one in (path, *paths_in(path)) if kind_of(one) == "file"]
        if self.author != PERSONS and any(PERSONS in read(file) for file in files):
            raise PermissionError(path)
        return path


def mend(top):
    """Settle each conflict by keeping both sides."""
    for path in paths_in(top):
        lines = read(path).splitlines(keepends=True) if kind_of(path) == "file" else []
        if any(line in _MARKERS for line in lines):
            os.chmod(path, 0o644)
            with open(path, "wb") as file:
                file.writelines(line for line in lines if line not in _MARKERS)


if __name__ == "__main__":
    if sys.argv[1] == "picture":
        print(json.dumps(picture(".")))
    elif sys.argv[1] == "mend":
        mend(".")
    else:
        Changer(".", sys.argv[1]).change(6)
