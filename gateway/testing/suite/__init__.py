"""What every platform gets from Sayso, as tests. Each runs unchanged on every adapter, through the real daemon."""

try:
    import pytest
    import pytest_asyncio  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f'sayso.testing needs {error.name}: pip install "sayso[testing]"') from error

# Pytest shows the values in a failed `assert` only in the modules that it knows of before they are imported.
pytest.register_assert_rewrite(*(f"{__name__}.{name}" for name in ("cards", "chats", "content", "faults", "fixtures")))
