import pytest

from tests.core.sandbox.proxy.wires import Wires
from tests.workbench import backend_works


@pytest.fixture
def wires(bench, sites, needs):
    """Both ends of connections through the proxy of `daemon`, which is not yet started."""
    needs(backend_works("bubblewrap"), "bubblewrap")
    with Wires(bench, sites) as made:
        yield made
