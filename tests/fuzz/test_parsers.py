"""A quick, seeded pass over the fuzzer's targets."""

import random

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_any_input(name, stride):
    chance = random.Random(name)
    for _ in range(300 // stride):
        TARGETS[name](chance.randbytes(chance.randrange(24)))
