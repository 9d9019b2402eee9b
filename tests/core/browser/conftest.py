"""A daemon that can browse, and the sites that it visits."""

import shutil

import pytest

from tests.core.browser.browsing import Browsing, Shop
from tests.standins.upstream import know_only
from tests.workbench import backend_works


@pytest.fixture
async def shop(sites, daemon):
    hosts = [await sites.start(f"{name}.example.org") for name in ("shop", "cdn", "other")]
    sites.introduce(daemon)
    know_only(daemon, {host.name: "127.0.0.1" for host in hosts})
    return Shop(*hosts)


@pytest.fixture
def browsing(daemon, telegram, model, needs):
    needs(shutil.which("chromium") and shutil.which("certutil"), "chromium and certutil")
    needs(backend_works("bubblewrap"), "bubblewrap")
    return Browsing(daemon, telegram, model)
