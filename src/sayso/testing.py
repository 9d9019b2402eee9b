"""The contract suite for channels, which needs the `testing` extra. `docs/plugins.md` describes it.

It is apart from `sayso` itself, which never imports pytest.
"""

from .gateway.testing.daemon import Daemon
from .gateway.testing.model import Answer, ModelServer, do
from .gateway.testing.platform import Message, Place, Platform
from .gateway.testing.server import until
from .gateway.testing.suite.whole import ChannelSuite

__all__ = ["Answer", "ChannelSuite", "Daemon", "Message", "ModelServer", "Place", "Platform", "do", "until"]
