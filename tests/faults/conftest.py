from tests.morning.conftest import market, move_to, services  # noqa: F401
