"""The soak test's judge notices each broken promise."""

from datetime import UTC, datetime

import pytest

from benchmarks.soak_verdict import Record, failures


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def good_run():
    accept = {
        "id": "d1",
        "mode": "verify",
        "decision": "accept",
        "request": "r1",
        "person_id": "p1",
        "visit": "v1",
        "latency_ms": 200,
        "time": stamp(100.2),
        "expires": stamp(105.2),
        "arrived": 100.3,
    }
    return Record(
        shown=[(100.1, "Ada")],
        claims=[{"request": "r1", "sent": 100, "person": "Ada", "in_view": "Ada", "expires": None}],
        enrolments=[{"id": "p1", "person": "Ada", "start": None, "end": None}],
        heard=[accept],
        logged=[accept],
        samples=[{"memory_mb": 100, "threads": 7, "handles": 6} for _ in range(5)],
        fed=[99, 100, 101],
        health={"counts": {"accepts": 1, "rejects": 0}},
        heard_at_back=[dict(accept)],
        logged_at_back=[dict(accept)],
        forwarded=[dict(accept)],
        rosters=[["p1"], ["p1"]],
    )


def test_a_good_run_passes():
    assert failures(good_run()) == []


UNSEEN = {"lane": "camera", "name": "camera_killed", "start": 0, "end": 9, "camera": "ok"}
BREAKS = {
    "not in view": lambda run: run.shown.__setitem__(0, (99, "Ada")),
    "not claimed": lambda run: run.claims[0].update(person="Bob"),
    "had been removed": lambda run: run.enrolments[0].update(end=90),
    "answered twice": lambda run: run.heard.append(run.heard[0]),
    "after the deadline": lambda run: run.logged[0].update(latency_ms=5001),
    "expired claim": lambda run: run.claims[0].update(expires=100.1),
    "after it expired": lambda run: run.heard[0].update(arrived=106),
    "no answer in time": lambda run: run.heard.clear(),
    "stood still": lambda run: run.fed.append(120),
    "missing from the log": lambda run: run.logged.clear(),
    "2 decisions were made": lambda run: run.health["counts"].update(rejects=1),
    "health said nothing": lambda run: run.faults.append(UNSEEN),
    "growing: memory": lambda run: run.samples[-1].update(memory_mb=110),
    "growing: handles": lambda run: run.samples[-1].update(handles=7),
    "back door accepted nobody": lambda run: run.heard_at_back.clear(),
    "back door accepted someone who was not": lambda run: run.heard_at_back[0].update(
        time=stamp(110)
    ),
    "back door accepted someone who had been": lambda run: run.enrolments[0].update(end=98),
    "different people": lambda run: run.rosters[1].append("p2"),
    "the source has 2": lambda run: run.forwarded.append(run.forwarded[0]),
    "fair claims": lambda run: run.heard[0].update(decision="reject"),
}


@pytest.mark.parametrize("complaint", BREAKS)
def test_a_broken_promise_is_named(complaint):
    BREAKS[complaint](run := good_run())
    assert complaint in "\n".join(failures(run))
