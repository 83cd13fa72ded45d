import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.errors import EdgefaceError
from edgeface.gallery.people import Person, Roster, clean_name, name_key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("José Müller", "  JOSE\u0301\u00a0 MU\u0308LLER\t"),
        ("Straße", "STRASSE"),
        ("O'Brien-Smith", "o’brien‑smith"),
        ("Ada", "\ufeff\u202aＡｄａ\u200b"),
        ("Οδυσσεύς", "ΟΔΥΣΣΕΎΣ"),
    ],
)
def test_spellings_of_one_name_share_a_key(one, other):
    assert name_key(one) == name_key(other)


@pytest.mark.parametrize(("one", "other"), [("José", "Jose"), ("An Na", "Anna"), ("李雷", "李蕾")])
def test_different_names_stay_apart(one, other):
    assert name_key(one) != name_key(other)


@pytest.mark.parametrize("name", ["../x", "a/b#+", "[red]x", "=1+1", "'; DROP --", "Tedi 👩‍🔧"])
def test_a_name_is_any_text(name):
    assert clean_name(name) == name


@pytest.mark.parametrize("name", ["", " \u200b", "a\x1b[2J", "a\0", "caf\udce9", "x" * 201])
def test_what_cannot_be_shown_is_no_name(name):
    with pytest.raises(EdgefaceError):
        clean_name(name)


@given(st.text(max_size=30))
def test_a_key_ignores_form_and_spacing(name):
    key = name_key(name)
    assert name_key(f" {unicodedata.normalize('NFD', name)}\n") == key
    try:
        cleaned = clean_name(name)
    except EdgefaceError:
        return
    assert name_key(cleaned) == key
    assert clean_name(cleaned) == cleaned


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("jose muller", "José Müller"),
        ("Knoll, Stuart", "Stuart Knoll"),
        ("04a2f", "Stuart Knoll"),
        ("m-17", "José Müller"),
        ("lukasz oneil", "Łukasz O’Neil"),
    ],
)
def test_a_search_forgives_accents_order_and_case(query, found):
    people = [
        Person("1", "José Müller", member_id="M-17"),
        Person("2", "Stuart Knoll", ("04A2F1",)),
        Person("3", "Łukasz O’Neil"),
    ]
    assert [person.name for person in Roster(people).search(query)] == [found]
    assert Roster(people).search(" ") == people
