import cv2
import numpy as np
import pytest

from edgeface import Recognizer, load_settings
from edgeface.recognizer.watcher import Watcher
from edgeface.training.conditions import grey
from edgeface.vision.images import read_image
from tests.daemon.stage import framed


def play(frames, wanted=True, **settings):
    watcher = Watcher(Recognizer(load_settings(**{"liveness": "off"} | settings)))
    return [watcher.look(frame, n / 10, wants=lambda _: wanted) for n, frame in enumerate(frames)]


def visits(scenes):
    return list(dict.fromkeys(face.visit for scene in scenes for face in scene.faces))


def test_one_person_is_one_visit_and_it_ends_when_they_leave(household, people):
    scenes = play([framed(photo) for photo in people[0][:6]] + [framed()] * 12)
    (visit,) = visits(scenes)
    assert [ended for scene in scenes for ended in scene.ended] == [visit]


def test_evidence_of_another_face_never_joins_a_visit(household, people):
    first, second = play([framed(people[0][4]), framed(people[1][4])])
    assert second.ended == (first.faces[0].visit,)
    assert second.faces[0].visit != first.faces[0].visit


def test_a_decided_visit_still_notices_a_new_face(household, people):
    scenes = play([framed(people[0][4])] * 5 + [framed(people[1][4])] * 22, wanted=False)
    assert len(visits(scenes)) == 2
    assert not any(face.evidence for scene in scenes for face in scene.faces)


def test_two_people_are_two_visits_with_their_own_evidence(household, people):
    scenes = play([framed(people[0][4], people[1][4])] * 15)
    assert len(visits(scenes)) == 2
    faces = sorted(scenes[-1].faces, key=lambda face: face.box[0])
    best = [household.roster.by_id(face.evidence.ranked[0].person_id).name for face in faces]
    assert best == ["Ada", "Bo"]


@pytest.mark.parametrize("size", [(640, 480), (1280, 720)])
def test_a_small_grey_face_is_seen_at_once(household, people, size):
    frames = [framed(photos[0], size=size) for photos in people]
    watcher = Watcher(Recognizer(load_settings(liveness="off")))
    assert all(watcher.look(f, 9.0 * n, wants=bool).faces for n, f in enumerate(frames))


def test_someone_who_appears_too_slowly_for_the_motion_gate_is_seen(household, people):
    empty, there = framed(), framed(people[0][4])
    fading = [cv2.addWeighted(there, n / 200, empty, 1 - n / 200, 0) for n in range(201)]
    scenes = play(fading + [there] * 30)
    assert all(scene.faces for scene in scenes[-30:])


def test_a_reduced_stream_finds_the_same_face(household, people):
    frame = framed(cv2.resize(read_image(people[0][4]), None, fx=3, fy=3), size=(1280, 720))
    watcher = Watcher(Recognizer(load_settings(liveness="off")))
    scene = watcher.look(frame, 0, wants=bool, reduced=cv2.resize(frame, (320, 180)))
    assert scene.faces[0].evidence.ranked[0].margin > 0


def test_colour_only_skips_grey_frames_but_not_a_grey_print(liveness_weights, data_dir):
    colour = read_image(data_dir / "gatech/s01/01.jpg")
    print_held_up = np.where(np.arange(640)[:, None] // 160 % 3 > 0, grey(colour), colour)
    scenes = play([colour, grey(colour), print_held_up], liveness="colour-only")
    assert [scene.faces[0].evidence.live is None for scene in scenes] == [False, True, False]
