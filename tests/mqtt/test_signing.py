import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeface.decision.records import Decision
from edgeface.errors import EdgefaceError
from edgeface.mqtt.claims import parse_claim
from edgeface.mqtt.signing import (
    KEY_FILE,
    ClaimSignatures,
    is_signed,
    read_key,
    sign,
    signature,
    signed_text,
)
from tests.mqtt.decisions import accept, reject

KEY, OTHER_KEY = "0123456789abcdef" * 4, "f" * 64
NOW = datetime(2027, 1, 2, 17, tzinfo=UTC)
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=3,
)


def published(decision=None):
    return sign(decision or accept(score=1.92, threshold=1.1, claim_signed=False), KEY).as_dict()


def test_the_key_is_made_once_and_is_private(tmp_path):
    folder = tmp_path / "state"
    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(read_key, [folder] * 8))
    assert re.fullmatch("[0-9a-f]{64}", key) and key != read_key(tmp_path / "other")
    assert [file.stat().st_mode & 0o777 for file in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize("damage", [b"", b"abc\n", b"\xff" * 64])
def test_a_damaged_key_is_never_used_or_silently_replaced(tmp_path, damage):
    (tmp_path / KEY_FILE).write_bytes(damage)
    with pytest.raises(EdgefaceError, match="edgeface key --replace"):
        read_key(tmp_path)
    assert read_key(tmp_path, renew=True) == read_key(tmp_path)


@quick
@given(st.text(max_size=200), st.text(max_size=128), st.booleans())
def test_a_signature_survives_any_name_and_any_way_of_writing_the_json(name, request, escaped):
    decision = published(accept(person=name, claimed=name, request=request))
    text = json.dumps(decision | {"new": 1}, ensure_ascii=escaped, sort_keys=True, indent=1)
    assert is_signed(text, KEY) and is_signed(text.encode(), KEY + "\n")
    assert not is_signed(text, OTHER_KEY)


@pytest.mark.parametrize("name", [field.name for field in fields(Decision)])
def test_no_field_can_be_altered(name):
    for decision in published(), published(reject(mode="identify", request=None)):
        was = decision[name]
        for value in [None, "", "null", True, False, 7, [was], str(was), f"{was} "]:
            if value != was:
                assert not is_signed(json.dumps(decision | {name: value}), KEY), value


def test_text_cannot_move_from_one_field_into_another():
    one = {"request": "r\nclaimed=3:Ada", "claimed": "Bo"}
    other = {"request": "r", "claimed": "Ada\nclaimed=2:Bo"}
    assert signed_text("decision", one) != signed_text("decision", other)


def test_a_claims_signature_is_no_decisions():
    decision = published()
    forged = decision | {"signature": signature("claim", decision, KEY)}
    assert not is_signed(json.dumps(forged), KEY)


def test_a_repeated_name_and_an_unset_key_are_refused():
    decision = published(reject())
    assert not is_signed('{"decision": "accept", ' + json.dumps(decision)[1:], KEY)
    assert not is_signed(json.dumps(list(decision.items())), KEY)
    assert not is_signed(json.dumps(sign(accept(), "").as_dict()), "")


@pytest.mark.parametrize("junk", ["", "[]", "{}", "null", b"\xff", "[" * 60_000, "\ud800"], ids=len)
def test_junk_is_not_signed(junk):
    assert is_signed(junk, KEY) is False


@quick
@given(st.sampled_from(["person", "score", "signature"]), values)
def test_no_value_makes_it_raise(name, value):
    assert is_signed(json.dumps(published() | {name: value}), KEY) is False


def claim(life_s=6, key=KEY, device="front-door", request="7f3a"):
    expires = life_s and (NOW + timedelta(seconds=life_s)).isoformat()
    made = {"request": request, "badge": "00124", "expires": expires}
    return made | {"signature": signature("claim", made | {"device": device}, key)}


def counts(signatures, made, now=NOW):
    return signatures.check(parse_claim(json.dumps(made).encode(), 0), made, KEY, now).signed


def test_a_claims_signature_counts_once():
    signatures = ClaimSignatures("front-door")
    assert counts(signatures, claim()) and counts(signatures, claim(request="next"))
    assert not counts(signatures, claim())
    assert not counts(signatures, claim() | {"signature": claim()["signature"].upper()})
    assert not counts(ClaimSignatures("front-door"), claim(), NOW + timedelta(seconds=6))


@pytest.mark.parametrize(
    "made",
    [
        claim(key=OTHER_KEY),
        claim(device="back-door"),
        claim(device="back-door") | {"device": "back-door"},
        claim(life_s=None),
        claim(life_s=61),
        claim() | {"badge": "00125"},
        claim() | {"badge": None, "person": "00124"},
        claim() | {"request": "other"},
        claim() | {"expires": claim(life_s=50)["expires"]},
        claim() | {"signature": None},
        claim() | {"signature": ["é"]},
    ],
)
def test_any_other_claim_is_unsigned_and_does_not_spend_the_real_one(made):
    signatures = ClaimSignatures("front-door")
    assert not counts(signatures, made)
    assert counts(signatures, claim())


def test_the_documented_vectors_are_plain_hmac_sha256():
    page = (Path(__file__).parents[2] / "docs/signatures.md").read_text()
    messages, texts = (re.findall(f"```{kind}\n(.*?)```", page, re.S) for kind in ("json", "text"))
    assert KEY in page
    for kind, message, text in zip(("claim", "decision"), messages, texts, strict=True):
        made = json.loads(message)
        assert signed_text(kind, made | {"device": "front-door"}) == text.encode()
        openssl = ["openssl", "dgst", "-sha256", "-hmac", KEY]
        assert made["signature"] in subprocess.check_output(openssl, input=text.encode()).decode()
    assert counts(ClaimSignatures("front-door"), json.loads(messages[0]))
    assert is_signed(messages[1], KEY)


def test_the_command_prints_only_the_key_and_replaces_it_when_asked(cli, state_dir):
    first = cli("key")
    assert (first.stdout, first.stderr) == (f"{read_key(state_dir)}\n", "")
    assert first.stdout != cli("key", "--replace").stdout == f"{read_key(state_dir)}\n"
