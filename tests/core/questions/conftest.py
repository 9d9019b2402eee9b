from tests.channels.conftest import bot, groups, guests, platform, pytest_generate_tests

__all__ = ["bot", "groups", "guests", "platform", "pytest_generate_tests"]
