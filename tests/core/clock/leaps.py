"""What the tests of a wrong clock share, on one machine and in a cluster."""

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400

NAP = """
from sayso import Agent, Sleep, Step, Workflow

steps = [Step(lambda ctx: Sleep("3h"), "rest"), Step(lambda ctx: f"Woke from {ctx.input}", "wake")]
agent = Agent(workflows=[Workflow("nap", steps)])
"""


def count(telegram, words):
    return sum(words in text for text in telegram.texts())
