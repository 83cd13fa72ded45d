import csv
import json
from datetime import timedelta

import pytest

from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Gallery
from tests.gallery.samples import NOON, decision, enrol


@pytest.fixture
def person(state_dir):
    person, log = enrol(Gallery(state_dir), "=1+1"), DecisionLog(state_dir)
    log.append(decision(person, id="a", request="@SUM(A1)"))
    log.append(decision(id="b", time=NOON + timedelta(1), score=-0.5))
    return person


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "ab"),
        ("--person =1+1", "a"),
        ("--outcome reject --reason no_match", "b"),
        ("--since 2027-03-02", "b"),
        ("--until 2027-03-01", "a"),
    ],
)
def test_filters(cli, person, flags, expected):
    lines = cli("log", "--json", *flags.split(), env={"TZ": "UTC"}).stdout.splitlines()
    assert "".join(json.loads(line)["id"] for line in lines) == expected


def test_csv_holds_no_formula_and_numbers_stay_numbers(cli, person):
    first, second = csv.DictReader(cli("log", "--csv").stdout.splitlines())
    assert (first["person"], first["request"], second["score"]) == ("'=1+1", "'@SUM(A1)", "-0.5")


def test_an_erased_persons_rows_stay_without_a_name(cli, person, state_dir):
    Gallery(state_dir).remove(person.name)
    table = cli("log", "--person", person.id, env={"TZ": "CET-1"}).stdout.splitlines()
    assert table[1:] == [
        f"2027-03-01 13:00:00  door    identify  accept    match   (erased {person.id})  1.50"
    ]


def test_a_bad_time_is_explained(cli):
    result = cli("log", "--since", "lately")
    assert result.returncode == 2
    assert "7d" in result.stderr
