import shutil

import pytest

from tests.operations.browser import chromium
from tests.sources.services.conftest import move_to, services  # noqa: F401
from tests.support import prices


@pytest.fixture
def market(epf, move_to):  # noqa: F811
    """A cache with prices that are up to date at the clock's time, 11:30 on 2026-10-27."""
    epf.add(prices("2026-09-20", "2026-10-27"))
    return epf


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened
