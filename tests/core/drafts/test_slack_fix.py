"""A real bug in a real repository is fixed from a Slack thread, with one tap."""

import subprocess
import sys

from tests.drafting import Drafting, git, make_repository, overlay_works
from tests.standins.model import Answer, text_of
from tests.standins.server import until

PAGES = '''\
"""Splits a list of orders into pages."""


def page_count(total, size):
    return total // size


def pages(orders, size):
    return [orders[number * size : (number + 1) * size] for number in range(page_count(len(orders), size))]
'''
TESTS = """\
import unittest

from shop.pages import pages


class Pages(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(pages([1, 2, 3, 4], 2), [[1, 2], [3, 4]])

    def test_a_last_page_that_is_not_full(self):
        self.assertEqual(pages([1, 2, 3], 2), [[1, 2], [3]])
"""
CHECK = f"{sys.base_prefix}/bin/python3 -m unittest"


def patch(old, new):
    return ("patch_file", {"path": "shop/pages.py", "old_text": old, "new_text": new})


async def test_a_bug_is_fixed_from_a_thread_with_one_tap(make_daemon, slack, model, needs):
    needs(overlay_works(), "bubblewrap, and an overlay in a user namespace")
    drafting = Drafting(make_daemon(model, slack), slack, model)
    project = drafting.workspace
    make_repository(project, {"shop/pages.py": PAGES, "test_pages.py": TESTS, ".gitignore": "__pycache__\n"})

    def tests_pass():
        return subprocess.run(CHECK, shell=True, cwd=project, capture_output=True).returncode == 0

    await drafting.daemon.start(sandbox={"read_only": [sys.base_prefix]})
    check = ("shell", {"command": CHECK})
    calls = [
        check,
        ("search_files", {"pattern": "def page_count"}),
        patch("total // size", "total // size + 1"),
        check,
        patch("total // size + 1", "(total + size - 1) // size"),
        check,
        ("shell", {"command": "git commit -qam 'Keep a last page that is not full'"}),
    ]
    model.play(*(Answer(calls=[call]) for call in calls), "The count of pages was rounded down. The fix awaits you.")
    thread = await slack.thread("The last orders are missing from the export.")
    await slack.say("Please fix this.", place=thread, mention=True)
    card = await slack.card(place=thread)
    await drafting.daemon.settled()

    results = [text_of(message) for message in model.requests[-1]["messages"] if message["role"] == "tool"]
    assert "FAIL: test_a_last_page_that_is_not_full" in results[0]
    assert "FAIL: test_full_pages" in results[3]
    assert results[5].endswith("OK")
    assert slack.messages(thread).index(await slack.reply("rounded down", thread)) < slack.messages(thread).index(card)
    for shown in ("shop/pages.py", "+    return (total + size - 1) // size", "Keep a last page", "exit 1"):
        assert shown in card.text
    assert not tests_pass()

    await slack.click(card, "Approve")
    await slack.reply("Applied", thread)
    await until(lambda: not card.buttons)
    await drafting.daemon.settled()
    assert not any(message.buttons for message in slack.sent)
    assert tests_pass()
    assert git(project, "log", "--format=%s") == "Keep a last page that is not full\nBegin"
    assert git(project, "status", "--short") == ""
    git(project, "fsck", "--strict")
