"""A script for the model that spends without end."""

import itertools

from tests.standins.model import Answer, text_of


def fanning_out(tasks):
    """A model that starts this many tasks for a message, each of which works until it is stopped."""
    paths = itertools.count()

    def script(request):
        if "a task for another agent" in text_of(request["messages"][0]):
            return Answer(calls=[("read_file", {"path": str(next(paths))})])
        if "fan out" in text_of(request["messages"][-1]):
            return Answer(calls=[("task", {"prompt": f"part {number}"}) for number in range(tasks)])
        return "All done."

    return script
