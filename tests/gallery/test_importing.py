import csv
import io
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from edgeface.decision.access import Access
from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import as_text
from edgeface.gallery.importing import plan_import
from edgeface.gallery.people import Person, Roster, clean_badges, new_person
from edgeface.gallery.sheet import read_sheet, write_sheet

JOSE = Person("j", "José Müller", ("0099",), Access(enabled=False))
PLAIN = """\
name,badges,enabled,end,hours
Ada King,00123,yes,2027-03-31,mon-fri 08:00-18:00
José Müller,0099,no,2027-04-05,
"""
EXCEL = """\
sep=;
Staff list;;;;;
;;;;;
First Name;Surname;Badge ID;Active;End Date;Hours;Notes
Ada;King;="00123";TRUE;31/03/2027;"Mon–Fri 8:00–18:00";"two
lines"
;;;;;
JOSÉ ; müller;'0099;FALSE;05/04/2027
""".replace("\n", "\r\n")


def plan(content, roster=(JOSE,), encoding=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "people.csv")
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return plan_import(read_sheet(file, encoding), Roster(roster), **options)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace(",", " , ").encode(),
        EXCEL.encode("cp1252"),
    ],
    ids=["plain", "bom", "unicode text", "old mac", "spaces", "excel"],
)
def test_a_sheet_means_the_same_however_it_was_saved(content):
    ada, jose = map(as_text, plan(content))
    columns = ("name", "badges", "enabled", "end", "hours")
    assert [[row[column] for column in columns] for row in (ada, jose)] == [
        line.split(",") for line in PLAIN.splitlines()[1:]
    ]
    assert jose["id"] == JOSE.id


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column headed 'name'"),
        ("name,end\n", "lists nobody"),
        ("name,end dte\nAda,2027-01-01", "Head it 'end'"),
        ("name,end,expires\nAda,,", "two columns"),
        ("name,end\nAda,01/02/2027", "line 2: .* could be 2027-01-02 or 2027-02-01"),
        ("name,badge\nAda,1.23457E+11", "as a number"),
        ("name;badge\nAda;1 234 567", "as a number"),
        ("name,badge\nAda,1\nTotal,1", "line 3: .* totals"),
        ("name,badge\nJosé Müller,99", "leading zeros"),
        ('name,badge\nAda,"12,345"', "semicolons"),
        ("name,badge\nAda,#N/A", "spreadsheet's error"),
        ("name,badge\nKing, Ada,1", "more cells"),
        ("name,badge\nAda,1\nADA,2", "line 3: .* also on line 2"),
        ("name,enabled\nAda,maybe\n,yes", "(?s)line 2: .*line 3: "),
        ('name,badge\n"Ada,1\nBob,2\n', "line 2: a quotation mark"),
        ("name\nŁukasz".encode("cp1250"), "is a guess"),
        (b"PK\3\4\0\0\xff\x81", "CSV UTF-8"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(content, message):
    with pytest.raises(EdgefaceError, match=message):
        plan(content)


def test_a_named_encoding_is_used():
    assert plan("name\nŁukasz".encode("cp1250"), encoding="cp1250")[0].name == "Łukasz"
    with pytest.raises(EdgefaceError, match="nonsense"):
        plan("name\nAda", encoding="nonsense")


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(EdgefaceError, match="over 10 MB"):
        plan(b"name\n" + b"Ada\n" * 2_600_000)


def test_a_missing_column_keeps_a_value_and_an_empty_cell_enables_nobody():
    assert plan("name\njosé müller") == [JOSE]
    assert plan("name,badges,enabled\nJosé Müller,,") == [replace(JOSE, badges=())]


def test_sync_disables_whoever_is_missing():
    roster = [Person("a", "Ada"), Person("b", "Bob")]
    assert [person.access.enabled for person in plan("name\nAda", roster)] == [True]
    assert [person.access.enabled for person in plan("name\nAda", roster, sync=True)] == [
        True,
        False,
    ]


def test_a_closing_code_fence_is_skipped_but_a_name_of_backticks_is_not():
    assert [person.name for person in plan("```\nname,badges\n`,`\n```\n")] == ["`"]


texts = st.text(st.sampled_from("=+-@'\";, 0a") | st.characters(), min_size=1, max_size=12)


@given(texts, texts)
def test_an_export_holds_no_formula_and_imports_unchanged(name, badge):
    try:
        person = replace(new_person(name), badges=clean_badges([badge]))
    except EdgefaceError:
        assume(False)
    out = io.StringIO()
    write_sheet(out, ["name", "badges"], [as_text(person)])
    for delimiter in ",;":
        cells = list(csv.reader(out.getvalue().splitlines(), delimiter=delimiter))[1]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert plan(out.getvalue(), [person]) == [person]


@given(st.binary(max_size=60) | st.text('",;\n\r 1a-', max_size=60).map(str.encode))
def test_any_bytes_give_people_or_a_clear_error(body):
    with suppress(EdgefaceError):
        assert all(person.name for person in plan(b"name,badges,end\n" + body))
