"""Whatever is read from a person or from the broker."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeface.errors import EdgefaceError
from edgeface.gallery.people import Person
from edgeface.gallery.store import Copy
from edgeface.site import messages
from edgeface.site.index import Index, pack_person, unpack_person
from edgeface.site.keys import SourceKeys, verified
from edgeface.site.membership import Token, read_token
from edgeface.site.messages import MAX_MESSAGE_BYTES, UnreadableError

KEYS = SourceKeys(bytes(32))
TOKEN = Token(
    name="Åsa's club", source="a", public="0" * 64, invitation="1" * 16, device="b", key="2" * 64
)
ADA = Person("0123456789abcdef", "Ada")
seeded = settings(derandomize=True)
ids = st.binary(min_size=8, max_size=8).map(bytes.hex)


def altered(message, place, bit):
    changed = bytearray(message)
    changed[place % len(changed)] ^= 1 << bit
    return bytes(changed)


def test_a_token_survives_a_terminal_and_hides_its_key():
    assert read_token(f" {TOKEN.text[:70]}\r\n{TOKEN.text[70:]}\n") == TOKEN
    assert TOKEN.key not in repr(TOKEN)
    with pytest.raises(EdgefaceError, match="Upgrade"):
        read_token("efsite2.abc")


@seeded
@given(st.integers(8, len(TOKEN.text) - 1), st.text(st.characters(), max_size=2))
def test_a_mistyped_token_is_refused(place, typed):
    text = TOKEN.text[:place] + typed + TOKEN.text[place + 1 :]
    if "".join(text.split()) != TOKEN.text:
        with pytest.raises(EdgefaceError, match="not a whole site token"):
            read_token(text)


@seeded
@given(st.binary(), st.integers(0), st.integers(0, 7))
def test_one_changed_bit_or_another_purpose_makes_a_message_unreadable(content, place, bit):
    sealed, signed = KEYS.own.seal("report", content), KEYS.sign("doors", content)
    assert KEYS.own.open("report", sealed) == verified(KEYS.public, "doors", signed) == content
    for attempt in (
        lambda: KEYS.own.open("report", altered(sealed, place, bit)),
        lambda: KEYS.own.open("reply", sealed),
        lambda: KEYS.own.open("report", content),
        lambda: verified(KEYS.public, "doors", altered(signed, place, bit)),
        lambda: verified(KEYS.public, "manifest", signed),
        lambda: verified(KEYS.public, "doors", content),
    ):
        with pytest.raises(UnreadableError):
            attempt()


@seeded
@given(st.binary() | st.just(b"[" * 100_000) | st.just(b'{"rows":[{"a":' + b"9" * 9000 + b"}]}"))
def test_any_bytes_are_a_message_or_unreadable(content):
    for kind in messages.Report, messages.Reply, messages.DoorList, messages.Contents:
        with suppress(UnreadableError):
            assert isinstance(kind.unpack(content)[0], kind)


@seeded
@given(st.dictionaries(ids, st.dictionaries(st.sampled_from("kx"), st.binary(), max_size=1)))
def test_a_person_arrives_as_sent(vectors):
    assert unpack_person(pack_person(Copy(ADA, vectors), "k")) == Copy(ADA, vectors)


def test_a_person_with_any_number_of_faces_fits_a_message():
    vectors = {f"{number:016x}": {"k" * 40: bytes(512)} for number in range(20_000)}
    assert len(pack_person(Copy(ADA, vectors), "k" * 40)) < MAX_MESSAGE_BYTES - 1000
    waiting = {face_id: {} for face_id in vectors}
    assert len(pack_person(Copy(ADA, waiting), "k")) < MAX_MESSAGE_BYTES - 1000


@seeded
@given(st.lists(st.dictionaries(st.sampled_from("abcdef"), st.sampled_from(["1", "2", None]))))
def test_equal_galleries_have_equal_hashes_whatever_their_history(steps):
    stepwise, at_once = Index(), Index()
    for step in steps:
        stepwise.update(step)
    at_once.update({person: mark for step in steps for person, mark in step.items()})
    assert stepwise.hashes == at_once.hashes
    at_once.update({"a": "3"})
    assert stepwise.hashes != at_once.hashes
