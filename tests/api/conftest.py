import pytest

from tests.service import InProcessService


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def shop(request, tmp_path_factory):
    """A service on each database."""
    if request.param == "sqlite":
        yield request.getfixturevalue("service")
        return
    url = request.getfixturevalue("postgres").new_database()
    with InProcessService(tmp_path_factory.mktemp("subjects"), database_url=url) as service:
        yield service
