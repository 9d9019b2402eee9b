"""Applies a unified diff strictly, to check one."""

import re


def applied(old, unified):
    """What `patch` would make of `old`. It checks each hunk's place, counts and context."""
    before, after, at = re.findall(r"[^\n]*\n|[^\n]+", old), [], 0
    body = unified.split("\n", 2)[2] + "\n"
    for heading, hunk in re.findall(r"^@@ (.*) @@\n((?:[^@][^\n]*\n)*)", body, re.MULTILINE):
        rows = re.findall(r"([-+ ])([^\n]*)\n(\\ No newline at end of file\n)?", hunk)
        removed, added = ([text + "\n" * (not bare) for s, text, bare in rows if s != other] for other in "+-")
        (start, count), (new_start, new_count) = (map(int, [*s[1:].split(","), 1][:2]) for s in heading.split())
        start -= bool(count)
        assert (before[start : start + count], len(added)) == (removed, new_count)
        after += before[at:start]
        assert len(after) == new_start - bool(new_count)
        after, at = after + added, start + count
    return "".join(after + before[at:])
