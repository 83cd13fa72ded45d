import subprocess
import time

import cv2
import numpy as np
import pytest
from PIL import Image

from edgeface.errors import EdgefaceError
from edgeface.vision.video import video_frames
from tests.brokers import wait_until
from tests.camera.fakes import jpeg, noisy, scene, shows_the_scene


def played(camera):
    frames = []
    while not camera.ended:
        frames += filter(None, [camera.newest(30)])
    return frames


def write_video(path, images, fps):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, (320, 240))
    for image in images:
        writer.write(image)
    writer.release()
    return path


def test_a_video_plays_in_real_time_to_its_last_frame(tmp_path, start_camera):
    video = write_video(tmp_path / "clip.avi", [np.zeros_like(scene())] * 20 + [scene()], 20)
    started = time.monotonic()
    camera = start_camera(video)
    last = played(camera)[-1]
    assert camera.is_replay and not camera.down
    assert shows_the_scene(last.image) and last.captured >= started + 1


def test_a_slow_reader_gets_only_the_newest_frame(tmp_path, start_camera):
    video = write_video(tmp_path / "clip.avi", [np.zeros_like(scene())] * 5 + [scene()], 50)
    camera = start_camera(video)
    wait_until(lambda: camera.latest() and shows_the_scene(camera.latest().image))
    assert not camera.ended
    assert [shows_the_scene(frame.image) for frame in played(camera)] == [True]


def test_a_gif_plays_and_its_long_frames_are_repeated(tmp_path, start_camera):
    pictures = [Image.fromarray(rgb) for rgb in (np.zeros_like(scene()), scene()[..., ::-1])]
    pictures[0].save(tmp_path / "a.gif", save_all=True, append_images=pictures[1:], duration=400)
    started = time.monotonic()
    last = played(start_camera(tmp_path / "a.gif"))[-1]
    assert shows_the_scene(last.image) and last.captured > started + 0.7


def test_a_folder_of_mixed_images_skips_the_bad_one(tmp_path, start_camera, caplog):
    cv2.imwrite(str(tmp_path / "2.png"), scene(200, 100))
    (tmp_path / "3.jpg").write_bytes(b"not a photo")
    cv2.imwrite(str(tmp_path / "10.jpg"), scene(100, 300))
    started = time.monotonic()
    frames = played(start_camera(tmp_path))
    assert list(dict.fromkeys(frame.image.shape[0] for frame in frames)) == [100, 300]
    assert all(shows_the_scene(frame.image) for frame in frames)
    assert len(frames) > 2 and frames[-1].captured > started + 0.9
    assert "3.jpg" in caplog.text


def test_a_replayed_still_is_not_frozen(tmp_path, start_camera):
    cv2.imwrite(str(tmp_path / "still.png"), scene())
    camera = start_camera(tmp_path / "still.png", image_hold_s=600, frozen_after_s=1)
    first = camera.newest(30)
    wait_until(lambda: camera.newest(30).captured > first.captured + 1.2)
    assert camera.state == "ok" and camera.fps > 0


def test_wake_ends_one_wait(tmp_path, start_camera):
    cv2.imwrite(str(tmp_path / "still.png"), scene())
    camera = start_camera(tmp_path / "still.png", image_hold_s=600, fps=1)
    camera.newest(30)
    camera.wake()
    assert camera.newest(30) is None
    assert camera.newest(30)


@pytest.mark.parametrize("name", ["missing.mp4", "broken.mp4", "notes.txt", "empty", "bad"])
def test_an_unusable_replay_is_an_error_at_once(tmp_path, start_camera, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad").mkdir()
    for file in ("broken.mp4", "notes.txt", "bad/1.jpg"):
        (tmp_path / file).write_bytes(b"junk")
    with pytest.raises(EdgefaceError, match=name):
        start_camera(tmp_path / name)


def test_a_mistyped_url_is_not_quoted(start_camera):
    with pytest.raises(EdgefaceError, match="rtsp://") as error:
        start_camera("rstp://admin:hunter2@127.0.0.1/door")
    assert "hunter2" not in str(error.value)


def test_a_partial_jpeg_in_a_video_is_passed_over(tmp_path, start_camera):
    whole, other = jpeg(noisy(scene())), jpeg(noisy(scene()[::-1]))
    cut = other[: len(other) // 5] + b"\xff\xd9"
    (tmp_path / "clip.mjpeg").write_bytes(whole * 5 + cut * 20 + whole)
    frames = played(start_camera(tmp_path / "clip.mjpeg"))
    assert 1 <= len(frames) <= 6 and all(shows_the_scene(frame.image) for frame in frames)


def test_a_phones_video_is_turned_upright(ffmpeg, tmp_path, start_camera):
    write_video(tmp_path / "flat.avi", [np.rot90(scene(240, 320), -1).copy()] * 3, 20)
    for step in ("flat.avi flat.mp4", "flat.mp4 -c copy -metadata:s:v rotate=90 phone.mp4"):
        subprocess.run(f"ffmpeg -v error -i {step}".split(), cwd=tmp_path, check=True)
    shown = played(start_camera(tmp_path / "phone.mp4"))[-1].image
    assert np.allclose(shown, next(video_frames(tmp_path / "phone.mp4"))[1], atol=60)
