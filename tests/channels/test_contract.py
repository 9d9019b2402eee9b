"""Sayso's own adapters pass the contract suite that it ships, each through its real library."""

import pytest

from sayso.testing import ChannelSuite


class TestEveryAdapter(ChannelSuite):
    def pytest_generate_tests(self):
        """`conftest.py` gives each stand-in in turn, and leaves out what it can't do, since CI may skip nothing."""

    @pytest.fixture
    def model(self, model):
        """The strict one of `tests/conftest.py`."""
        return model

    @pytest.fixture
    def bot(self, bot):
        """The one of `conftest.py`, which is forked from a nursery."""
        return bot
