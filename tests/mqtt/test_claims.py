import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.decision.records import Claim
from edgeface.mqtt.claims import BURST, MAX_WAITING, Inbox, parse_claim
from edgeface.mqtt.signing import signature

NOW = datetime(2027, 1, 2, 17, tzinfo=UTC)
GOOD = b'{"request": "r", "person": "Ada"}'
KEY = "ab" * 32


def new_inbox(answered=()):
    return Inbox(10, "front", lambda: KEY, answered)


def signed(key=KEY, device="front", **changes):
    fields = {"request": "r", "badge": "7", "expires": "2027-01-02T17:00:30Z"}
    proof = signature("claim", fields | {"device": device}, key)
    return json.dumps(fields | {"signature": proof} | changes).encode()


def taken_as_signed(inbox, *payloads):
    for payload in payloads:
        inbox.offer(payload, False, 0, NOW)
    return [claim.signed for claim in inbox.drain()]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ('{"request": "r", "person": "Åsa 李"}', {"person": "Åsa 李"}),
        ('\ufeff{"request": "r", "badge": "007"}\r\n', {"badge": "007"}),
        ('{"request": "r", "person": null, "badge": "7", "expires": null}', {"badge": "7"}),
        ('{"request": "r", "badge": "7", "reader": {"rssi": [1]}}', {"badge": "7"}),
        (
            '{"request":"r","badge":"7","expires":"2027-01-02T17:00:00.000Z"}',
            {"badge": "7", "expires": NOW},
        ),
        (
            '{"request":"r","badge":"7","expires":"2027-01-02 18:00:00+01:00"}',
            {"badge": "7", "expires": NOW},
        ),
    ],
)
def test_good_claims(text, fields):
    assert parse_claim(text.encode(), 1.0) == Claim("r", 1.0, **fields)


@pytest.mark.parametrize(
    "rest",
    [
        '"who": "Ada"',
        '"person": " "',
        '"person": ["Ada"]',
        '"person": "\\ud800"',
        '"badge": 7',
        '"person": "Ada", "badge": "7"',
        '"person": "Ada", "expires": 1798909200',
        '"person": "Ada", "expires": "soon"',
        '"person": "Ada", "expires": "2027-01-02T17:00:00"',
        '"person": "Ada", "expires": "0001-01-01T00:00:00+10:00"',
    ],
)
def test_a_malformed_claim_keeps_its_request(rest):
    payload = f'{{"request": "r", {rest}}}'.encode()
    assert parse_claim(payload, 1.0) == Claim("r", 1.0, malformed=True)


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff\xfe\xfd",
        b'"Ada"',
        b'{"person": "Ada"}',
        b'{"request": 5, "person": "Ada"}',
        b'{"request": "a\\u001b[2J", "person": "Ada"}',
        b'{"request": "r", "person": "Ada", "person": "Bo"}',
        pytest.param(b'{"request": "%s", "person": "Ada"}' % (b"r" * 129), id="long request"),
        pytest.param(b'{"request": "r", "person": "%s"}' % (b"a" * 9000), id="large"),
        pytest.param(b'{"request": "r", "x": ' + b"[" * 3000 + b"]" * 3000 + b"}", id="deep"),
        pytest.param(b'{"request": ' + b"9" * 5000 + b"}", id="huge number"),
    ],
)
def test_junk_has_no_request(payload):
    assert parse_claim(payload, 1.0) == Claim(None, 1.0, malformed=True)


values = st.recursive(st.none() | st.floats() | st.text(st.characters()), st.lists, max_leaves=3)
objects = st.dictionaries(st.sampled_from(["request", "person", "badge", "expires"]), values)


@given(st.binary() | objects.map(lambda fields: json.dumps(fields).encode()))
def test_any_bytes_give_a_whole_claim_or_a_malformed_one(payload):
    claim = parse_claim(payload, 0)
    named = [text.encode() for text in (claim.person, claim.badge) if text is not None]
    assert len(named) == (0 if claim.malformed else 1)
    assert claim.malformed or claim.request.encode()


def test_retained_and_expired_claims_are_only_counted():
    inbox = new_inbox()
    inbox.offer(GOOD, True, 0, NOW)
    inbox.offer(b'{"request": "r", "badge": "7", "expires": "2027-01-02T17:00:00Z"}', False, 0, NOW)
    assert inbox.drain() == []
    assert (inbox.counts["retained"], inbox.counts["expired"]) == (1, 1)


def test_a_flood_is_held_to_the_rate():
    inbox, passed = new_inbox(), 0
    for millisecond in range(5000):
        inbox.offer(GOOD, False, millisecond / 1000, NOW)
        passed += len(inbox.drain())
    assert passed == pytest.approx(BURST + 50, abs=1)
    assert inbox.counts["over_rate"] == 5000 - passed


def test_junk_does_not_use_up_a_readers_allowance():
    inbox = new_inbox()
    for _ in range(1000):
        inbox.offer(b"junk", False, 0, NOW)
    assert inbox.offer(GOOD, False, 0, NOW)


def test_an_undrained_inbox_stays_bounded():
    inbox = new_inbox()
    for second in range(1000):
        inbox.offer(GOOD, False, second, NOW)
    assert len(inbox.drain()) == MAX_WAITING


def test_only_a_right_signature_counts_and_only_once():
    wrong = [signed("cd" * 32), signed(device="back"), signed(badge="8"), signed(signature=[1])]
    assert taken_as_signed(new_inbox(), *wrong, signed(), signed()) == [*[False] * 4, True, False]


def test_a_restart_does_not_renew_a_signed_claim():
    assert taken_as_signed(new_inbox(answered={"r"}), signed()) == [False]


def test_an_unsigned_flood_does_not_shut_out_a_signed_claim():
    assert taken_as_signed(new_inbox(), *[GOOD] * 1000, signed())[-1]
