"""Three-way merges, against examples, rules that always hold, and git."""

import random
import shutil
import subprocess
from codecs import BOM_UTF8
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.core.workspace.merge import Merged, has_conflict, merge


def lines(letters):
    return "".join(f"{letter}\n" for letter in letters).encode()


def conflict(ours, theirs):
    return b"<<<<<<< draft\n" + lines(ours) + b"=======\n" + lines(theirs) + b">>>>>>> workspace\n"


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("abc", "Xbc", "abY", "XbY"),
        ("abcde", "XbZde", "abZdY", "XbZdY"),
        ("abcd", "bcd", "abcdY", "bcdY"),
        ("aaaaaaa", "aXaaaaa", "aaaaaYa", "aXaaaYa"),
        ("bcaaade", "Xcaade", "bcaadY", "XcaadY"),
        ("bcaaade", "Xcaaaade", "bcaaaadY", "XcaaaadY"),
        ("abc", "", "abc", ""),
        ("", "ab", "ab", "ab"),
    ],
)
def test_changes_apart_or_alike_merge_cleanly(base, ours, theirs, expected):
    assert merge(lines(base), lines(ours), lines(theirs)) == Merged(lines(expected), clean=True)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("abc", "aPXQc", "aPYQc", lines("aP") + conflict("X", "Y") + lines("Qc")),
        ("abcd", "aXcd", "abYd", lines("a") + conflict("Xc", "bY") + lines("d")),
        ("abcde", "acdZ", "aYcde", lines("a") + conflict("", "Y") + lines("cdZ")),
        ("a", "aX", "aY", lines("a") + conflict("X", "Y")),
        ("baaac", "Xaac", "baaY", conflict("Xaac", "baaY")),  # Each removed an "a", and perhaps the same one.
        ("baac", "Xaaac", "baaaY", conflict("Xaaac", "baaaY")),
        ("", "aXb", "ab", lines("a") + conflict("X", "") + lines("b")),
        ("", "", "a", conflict("", "a")),
    ],
)
def test_changes_that_overlap_or_touch_are_a_conflict(base, ours, theirs, expected):
    assert merge(lines(base), lines(ours), lines(theirs)) == Merged(expected, clean=False)
    assert has_conflict(expected)


def test_the_way_a_file_was_saved_survives():
    base = BOM_UTF8 + b"a\r\n\xe9\r\x0c\nc"
    ours = base.replace(b"a", b"X")
    assert merge(base, ours, base.replace(b"c", b"Y")) == Merged(BOM_UTF8 + b"X\r\n\xe9\r\x0c\nY", clean=True)
    assert merge(base, base.removeprefix(BOM_UTF8), base + b"\n") == Merged(b"a\r\n\xe9\r\x0c\nc\n", clean=True)

    marked = merge(*(BOM_UTF8 + letter + b"\r\nend" for letter in (b"a", b"X", b"Y"))).data
    assert marked == BOM_UTF8 + conflict("X", "Y").replace(b"\n", b"\r\n") + b"end"
    assert merge(b"a", b"X", b"Y").data == conflict("X", "Y")


def test_binary_files_are_not_merged():
    assert merge(b"\0", b"a", b"a") is merge(b"a", b"\0", b"a") is merge(b"a", b"a", b"\0") is None


def test_only_a_whole_marker_line_is_a_conflict():
    assert has_conflict(BOM_UTF8 + b"<<<<<<< draft\r\na\r\n") and has_conflict(b"a\n>>>>>>> workspace")
    assert not has_conflict(b"Heading\n=======\nsee <<<<<<< draft\n<<<<<<< drafts\n")


repetitive = st.text("aab", max_size=12)


@given(repetitive, repetitive, repetitive, repetitive)
def test_changes_on_either_side_of_distinct_lines_never_meet(top, new_top, bottom, new_bottom):
    middle = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    versions = (top + middle + bottom, new_top + middle + bottom, top + middle + new_bottom)
    assert merge(*map(lines, versions)) == Merged(lines(new_top + middle + new_bottom), clean=True)


def edited(chance, base, new_letters):
    """Up to three of the base's lines are removed, replaced, or get a new one before them."""
    letters = list(base)
    for letter in new_letters[: chance.randint(1, 3)]:
        at = chance.randrange(len(letters) + 1)
        letters[at : at + chance.randint(0, 1)] = chance.choice(["", letter])
    return "".join(letters)


def test_among_repeated_lines_each_new_line_appears_once_whichever_side_is_which():
    chance, clean = random.Random(1), 0
    for _ in range(1000):
        base = "".join(chance.choices("aabc", k=20))
        ours, theirs = edited(chance, base, "PQR"), edited(chance, base, "XYZ")
        merged, swapped = merge(*map(lines, (base, ours, theirs))), merge(*map(lines, (base, theirs, ours)))
        assert Counter(filter(str.isupper, merged.data.decode())) == Counter(filter(str.isupper, ours + theirs))
        assert merged.clean == swapped.clean != has_conflict(merged.data)
        if merged.clean:
            assert merged == swapped
            clean += 1
    assert clean > 300


def test_clean_merges_agree_with_git(tmp_path, needs, stride):
    needs(shutil.which("git"), "git")
    chance, compared, cases = random.Random(1), 0, 400 // stride
    for _ in range(cases):
        base = "".join(chance.choice([letter, letter, letter, " "]) for letter in "abcdefghijklmnopqrstuvwxyz")
        versions = {"ours": edited(chance, base, "PQR"), "base": base, "theirs": edited(chance, base, "XYZ")}
        for name, letters in versions.items():
            (tmp_path / name).write_bytes(lines(letters))
        git = subprocess.run(["git", "merge-file", "-p", *versions], cwd=tmp_path, capture_output=True, check=False)
        merged = merge(lines(base), lines(versions["ours"]), lines(versions["theirs"]))
        if merged.clean and git.returncode == 0:
            assert merged.data == git.stdout, versions
            compared += 1
    assert compared > cases / 2


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-be"])
def test_wide_text_merges_in_its_own_encoding(codec):
    def saved(letters):
        return lines(letters).decode().replace("\n", "\r\n").encode(codec)

    assert merge(saved("abcdef"), saved("ébcdef"), saved("abcdeü")) == Merged(saved("ébcdeü"), clean=True)
    clash = merge(saved("abcdef"), saved("Xbcdef"), saved("Ybcdef"))
    assert clash.data.decode(codec).startswith("<<<<<<< draft\r\nX\r\n=======\r\nY\r\n")
    assert has_conflict(clash.data)


def test_sides_in_different_encodings_are_not_mixed():
    assert merge(lines("abc"), lines("ébc"), "a\nb\nMüller\n".encode("cp1252")) is None
    assert merge(lines("abc"), lines("Xbc"), "a\nb\nc\n".encode("utf-16")) is None
