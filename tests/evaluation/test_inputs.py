from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.errors import EdgefaceError
from edgeface.evaluation.inputs import ListedPair, read_doubtful, read_groups, read_pairs

PAIRS = "2\t1\nAda\t1\t2\nAda\t1\tBo\t12\nCy\t3\t4\nCy\t3\tDi\t1\n"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    file = tmp_path_factory.mktemp("lists") / "list.txt"

    def write(content):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write


@pytest.mark.parametrize(
    "text",
    [
        PAIRS,
        "\ufeff" + PAIRS.replace("\n", "\r\n") + "\r\n",
        PAIRS.replace("\t", "  "),
        PAIRS.replace("\t", ",").replace("\n", ",,\n"),
        "# View 2\n" + PAIRS,
    ],
)
def test_pairs_are_read_however_they_were_saved(written, text):
    pairs = read_pairs(written(text))
    assert [pair.fold for pair in pairs] == [0, 0, 1, 1]
    assert pairs[:2] == [
        ListedPair(0, ("Ada", "Ada_0001"), ("Ada", "Ada_0002")),
        ListedPair(0, ("Ada", "Ada_0001"), ("Bo", "Bo_0012")),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must start with"),
        (PAIRS[4:], "must start with"),
        (PAIRS.replace("2\t1\n", "10\t300\n", 1), "promises 10 folds"),
        (PAIRS.replace("\t12", "\ttwelve"), "line 3"),
        (PAIRS.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_list_is_refused_with_the_cause(written, text, message):
    with pytest.raises(EdgefaceError, match=message):
        read_pairs(written(text))


def test_doubtful_names_may_hold_spaces_between_tabs(written):
    assert read_doubtful(written("a b\nAda L\tKing, Ada\n")) == [("a", "b"), ("Ada L", "King, Ada")]
    with pytest.raises(EdgefaceError, match="line 1"):
        read_doubtful(written("Ada L Ada King"))


@given(st.binary(max_size=40) | st.text('12²a \t\n,;"#', max_size=40))
def test_any_content_is_read_or_refused_clearly(written, content):
    with suppress(EdgefaceError):
        assert len(read_pairs(written(content))) >= 2
    with suppress(EdgefaceError):
        assert all(first != second for first, second in read_doubtful(written(content)))


@given(st.text(',;\t"\r\n ab\0\\', max_size=40))
def test_any_groups_file_gives_groups_or_a_clear_error(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "groups.csv"
    file.write_text(text, newline="")
    try:
        groups = read_groups(file)
    except EdgefaceError as error:
        assert str(file) in str(error)
    else:
        assert all(": " in name and members for name, members in groups.items())


def test_a_label_is_one_group_in_any_case_or_unicode_form(tmp_path):
    file = tmp_path / "groups.csv"
    file.write_text("person,town\nada,Li\u00e8ge\nbo,LIE\u0300GE\ncy,Gent\n", encoding="utf-8")
    assert read_groups(file) == {"town: Gent": {"cy"}, "town: Li\u00e8ge": {"ada", "bo"}}
