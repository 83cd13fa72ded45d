import pytest

from tests.site.doors import Club


@pytest.fixture
def club(tmp_path, broker):
    """A source with Ada and Bo, which is not running yet."""
    with Club(tmp_path, broker) as made:
        yield made
