import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeface.training.cache import SealedCache


def value_of(photo):
    return photo.read_bytes()[::-1] * 4


def run(folder, photos):
    """The values, and how many of them had to be derived."""
    derived, cache = [], SealedCache(folder, "test", 32)
    values = [cache.get(each, lambda p: derived.append(p) or value_of(p)) for each in photos]
    cache.save()
    return values, len(derived)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(3):
        (folder / str(number)).write_bytes(b"photo %02d" % number)
    return sorted(folder.iterdir())


def test_it_holds_nothing_readable_and_forgets_what_is_gone(photos, tmp_path):
    (old := tmp_path / "features").mkdir()
    (old / "clear.npz").write_bytes(b"vectors")
    values, _ = run(tmp_path, photos)
    (file,) = (each for each in tmp_path.rglob("*") if each.is_file())
    assert not any(value[:8] in file.read_bytes() for value in values)
    assert file.stat().st_mode & 0o777 == 0o600
    assert run(tmp_path, photos[:2]) == (values[:2], 0)
    assert run(tmp_path, photos) == (values, 1)


@settings(max_examples=30, deadline=None)
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_is_noticed_and_derived_again(photos, tmp_path_factory, place, cut):
    values, _ = run(folder := tmp_path_factory.mktemp("cache"), photos)
    (file,) = folder.glob("*/*")
    content = bytearray(file.read_bytes())
    at = int(place * len(content))
    content[at] ^= 1
    file.write_bytes(content[:at] if cut else content)
    again, derived = run(folder, photos)
    assert again == values and derived and run(folder, photos) == (values, 0)
