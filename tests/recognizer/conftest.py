import pytest

from edgeface import Recognizer
from edgeface.vision.images import find_people


@pytest.fixture(scope="session")
def people(orl_dir):
    """The photos of ORL people who have six or more."""
    return [photos for photos in find_people(orl_dir).values() if len(photos) >= 6]


@pytest.fixture
def recognizer(weights_dir):
    return Recognizer()


@pytest.fixture
def household(recognizer, people):
    for name, photos in zip(("Ada", "Bo"), people, strict=False):
        assert recognizer.enroll(name, photos[:3]).complete
    return recognizer
