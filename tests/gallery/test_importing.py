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
from edgeface.gallery.changes import as_text, changed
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


ADA = changed(Person("a", "Ada King"), {"end": "2027-03-31", "badges": "7", "member_id": "042"})


@pytest.mark.parametrize("line", ["Ada King,7", "Ada King,7,", "Newcomer,8"])
def test_a_short_row_lifts_no_limit(line):
    with pytest.raises(EdgefaceError, match="line 2: It has fewer cells"):
        plan(f"name,badges,hours,end\n{line}", [ADA])


def test_a_short_row_passes_where_it_can_mean_only_one_thing():
    assert plan("name,end,hours,notes\nAda King,2027-03-31", [ADA]) == [ADA]


@pytest.mark.parametrize(
    "footer",
    ["Page 1 of 1", "- Page 2 -", "Total: 1", "1 record(s)", "Printed on 2027-01-04", "-----"],
)
@pytest.mark.parametrize("layout", ["name\nAda\n{}", "name,end\nAda,\n{},", "name,end\nAda,\n{}"])
def test_a_footer_is_no_person(layout, footer):
    with pytest.raises(EdgefaceError, match=r"line 3: .*footer"):
        plan(layout.format(footer))


def test_a_lone_cell_below_a_gap_is_no_person_but_a_name_like_a_footer_is():
    with pytest.raises(EdgefaceError, match=r"line 4: .*footer"):
        plan("name,badge\nAda,1\n,\nAcme Ltd,")
    assert len(plan("name,badge\nPage Turner,\nSumire,\nMember 7,")) == 3


def test_a_status_column_disables_inactive_staff():
    people = plan("Name,Status\nAda,Active\nBob,Inactive\nCy,TERMINATED")
    assert [person.access.enabled for person in people] == [True, False, False]
    with pytest.raises(EdgefaceError, match="'On leave' does not say"):
        plan("Name,Status\nAda,On leave")


@pytest.mark.parametrize("title", ["HR Status", "ContractEnd", "Card expires on", "Is active?"])
def test_a_column_that_may_limit_access_is_never_ignored(title):
    with pytest.raises(EdgefaceError, match="no bearing on who may come in"):
        plan(f"name,{title}\nAda,x")


def test_the_member_id_is_the_key():
    heading = "Member ID,name,badges\n"
    assert plan(f"{heading}042,Ada Byron,7", [ADA], sync=True) == [replace(ADA, name="Ada Byron")]
    assert plan(f"{heading},Ada King,7", [ADA]) == [ADA]
    assert plan(f"{heading}9,José Müller,0099") == [replace(JOSE, member_id="9")]
    newcomer, renamed = plan(f"{heading}5,Ada King,\n042,Ada Byron,7", [ADA])
    assert (newcomer.id != ADA.id, renamed.id) == (True, ADA.id)
    for lines, message in [
        ("42,Ada King,7", "has the member id '042'"),
        ("042,Ada King,7\n042,Bob,7", "also on line 2"),
        ("1,Bob,\n2,Bob,", "also on line 2"),
    ]:
        with pytest.raises(EdgefaceError, match=message):
            plan(heading + lines, [ADA])


def test_doors_and_times_of_day():
    [guest] = plan('name,start,end,doors\nGuest,2027-03-05 18:00,7 Mar 2027 11:00 AM,"Side, front"')
    cells = as_text(guest)
    assert (cells["start"], cells["end"]) == ("2027-03-05 18:00", "2027-03-07 11:00")
    assert guest.access.doors == ("front", "side")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"a\n" * 4_000_000, "lines"),
        (b"," * 9_000_000, "cells"),
        (b"Ada,\n" * 50_001, "people"),
        ((b"Ada," + b";".join(b"%d" % n for n in range(100)) + b"\n") * 3001, "badges"),
    ],
    ids=["lines", "cells", "people", "badges"],
)
def test_a_file_that_would_fill_the_memory_is_refused(body, message):
    with pytest.raises(EdgefaceError, match=f"over [0-9,]+ {message}"):
        plan(b"name,badges\n" + body)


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
