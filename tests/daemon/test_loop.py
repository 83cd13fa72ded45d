"""A frame's way from the tracker to the door, with the real networks and no threads."""

from datetime import UTC, datetime

import cv2
import pytest

from edgeface import load_settings
from edgeface.camera.frame import Frame
from edgeface.decision.door import Door
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Moment, Ruling
from edgeface.recognizer.analysis import FrameAnalyser, SceneFinder
from edgeface.recognizer.engine import open_engine
from edgeface.vision.tracking import Tracker
from tests.daemon.stage import framed

pytestmark = pytest.mark.usefixtures("ada_enrolled")


def play(pictures, **settings):
    """The decisions, the scenes, and how often the face network ran."""
    settings = load_settings(**settings)
    engine = open_engine(settings)
    engine.templates.catch_up()
    finder = SceneFinder(Tracker(engine.extractor.detector, 40), 40)
    analyser = FrameAnalyser(engine.extractor, None, engine.operating_point.per_attempt)
    door, roster = Door(settings, Issuer("live")), engine.gallery.roster()
    events, scenes, runs = [], [], 0
    for number, picture in enumerate(pictures, 1):
        frame = Frame(picture, number / 10)
        moment = Moment(frame.captured, datetime.now(UTC), True, roster)
        found = finder.find(frame, frame.captured)
        requests = door.plan(found.scene, moment)
        events += door.see(
            analyser.analyse(frame, found, requests, engine.templates.matcher), moment
        )
        scenes.append(found.scene)
        runs += len(requests)
    return [event.decision for event in events if isinstance(event, Ruling)], scenes, runs


def test_one_person_is_one_visit_whatever_their_pose(faces):
    decisions, _, _ = play([framed(photo) for photo in faces["Ada"][3:6] for _ in range(8)])
    assert [decision.person for decision in decisions] == ["Ada"]


def test_a_clear_and_steady_face_costs_one_run_of_the_network(faces):
    decisions, _, runs = play([framed(faces["Ada"][0])] * 20)
    assert ([(d.person, d.frames) for d in decisions], runs) == ([("Ada", 2)], 1)


def test_one_frame_of_a_member_is_not_confirmed_by_a_strangers_face(faces):
    decisions, _, _ = play([framed(faces["Ada"][0])] + [framed(faces["Eve"][0])] * 10)
    assert decisions and not any(decision.accepted for decision in decisions)
    assert len({decision.visit for decision in decisions}) == 2


def test_a_decided_visit_still_notices_a_new_face(faces):
    decisions, _, _ = play([framed(faces["Eve"][3])] * 70 + [framed(faces["Ada"][3])] * 15)
    assert [decision.reason for decision in decisions] == [*["no_match"] * 3, "match"]


def test_without_watching_no_face_is_analysed(faces):
    decisions, scenes, runs = play([framed(faces["Ada"][3])] * 5, watch=False)
    assert (decisions, runs, len(scenes[-1].faces)) == ([], 0, 1)


@pytest.mark.parametrize("size", [(640, 480), (1280, 720)])
def test_a_small_grey_face_is_seen_at_once(faces, size):
    for photos in faces.values():
        assert play([framed(photos[0], size=size)], watch=False)[1][0].faces


def test_someone_who_appears_too_slowly_for_the_motion_gate_is_seen(faces):
    empty, there = framed(), framed(faces["Ada"][4])
    fading = [cv2.addWeighted(there, n / 200, empty, 1 - n / 200, 0) for n in range(201)]
    _, scenes, _ = play(fading + [there] * 30, watch=False)
    assert all(scene.faces for scene in scenes[-30:])
