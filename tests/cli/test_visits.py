import json
from datetime import UTC, datetime, timedelta

import pytest

from edgeface import load_settings
from edgeface.decision.records import Reason, VisitReport
from edgeface.gallery.visits import VisitLog
from edgeface.recognizer.engine import open_engine
from edgeface.recognizer.offers import offers_from_photos
from tests.recognizer.conftest import household, people, recognizer  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def came(household, monkeypatch, state_dir):
    """Records a stranger's visit, as the daemon does, and gives its id."""
    monkeypatch.setenv("EDGEFACE_VISIT_PICTURES_DAYS", "7")
    settings = load_settings()
    extractor, log, ids = open_engine(settings).extractor, VisitLog(state_dir, settings), []

    def record(photo):
        ids.append(f"{len(ids):016x}")
        time = datetime.now(UTC) - timedelta(minutes=60 - len(ids))
        report = VisitReport(visit=ids[-1], outcome="stranger", reason=Reason.NO_MATCH, time=time)
        if photo:
            (seen,) = offers_from_photos(extractor, [photo])
            log.record(report, "door", seen.face, seen.vector.tobytes(), extractor.key)
        else:
            log.record(report, "door")
        return ids[-1]

    return record


def listed(cli):
    return {each["visit"]: each for each in json.loads(cli("visits", "list", "--json").stdout)}


def test_a_strangers_repeat_visits_are_listed_together(cli, came, people):
    first, other, second, unseen = map(came, (people[2][0], people[3][0], people[2][1], None))
    groups = [(visit, each["group"]) for visit, each in listed(cli).items()]
    assert groups == [(unseen, unseen), (second, second), (first, second), (other, other)]
    assert "stranger, visit 2 of 2" in cli("visits", "list").stdout


def test_assigning_enrols_the_face_and_erasure_takes_the_visit(cli, came, household, people):
    visit = came(people[2][0])
    assert cli("visits", "assign", visit, "Cleo").returncode == 0
    assert household.verify("Cleo", people[2][0]).accepted
    assert listed(cli)[visit]["person"] == "Cleo"
    household.gallery.remove("Cleo")
    assert not any(each["has_picture"] for each in listed(cli).values())


def test_assigning_goes_through_the_checks(cli, came, household, people):
    stranger, ada = came(people[2][0]), came(people[0][4])
    for visit, name, check in ((stranger, "Ada", "mismatch"), (ada, "Cleo", "duplicate")):
        refused = cli("visits", "assign", visit, name)
        assert (refused.returncode, f"--allow {check}" in refused.stdout) == (1, True)
    assert {each["outcome"] for each in listed(cli).values()} == {"stranger"}
    assert cli("visits", "assign", stranger, "Ada", "--allow", "mismatch").returncode == 0
    assert [each.faces for each in household.gallery.roster()] == [4, 3]


def test_a_visit_that_is_gone_or_has_no_picture_is_an_error(cli, came, people):
    visit, unseen = came(people[2][0]), came(None)
    assert cli("visits", "delete", visit).returncode == 0
    assert cli("visits", "delete", visit).returncode == 2
    assert [cli("visits", "assign", each, "Cleo").returncode for each in (visit, unseen)] == [2, 2]
    assert [*listed(cli)] == [unseen]
