import sys
import time

import numpy as np
import pytest

from edgeface.errors import EdgefaceError
from tests.brokers import wait_until
from tests.camera.fakes import MODULE_2, MODULE_3, RED, Picamera2, noisy, shows_the_scene
from tests.camera.servers import becomes, says


def test_both_streams_are_bgr_without_padding(hardware, start_camera):
    camera = start_camera(width_px=721, height_px=1281)
    frame = camera.newest(30)
    assert (frame.image.shape, frame.reduced.shape) == ((1280, 720, 3), (320, 180, 3))
    assert shows_the_scene(frame.image) and shows_the_scene(frame.reduced)
    camera.stop()
    wait_until(lambda: hardware.open_handles == hardware.held_requests == 0)


def test_the_reduced_stream_shows_the_same_region(start_camera):
    frame = start_camera(rotation_degrees=180, region=(0.5, 0.5, 0.5, 0.5)).newest(30)
    assert (frame.image.shape, frame.reduced.shape) == ((360, 640, 3), (180, 320, 3))
    assert np.allclose(frame.image, RED, atol=10) and np.allclose(frame.reduced, RED, atol=20)


def test_a_frame_is_dated_by_the_sensor_less_the_known_delay(hardware, start_camera):
    hardware.age_s = 20
    before = time.monotonic()
    frame = start_camera(stream_delay_s=3).newest(30)
    assert before - 23 <= frame.captured <= time.monotonic() - 22.99


def test_exposure_focus_and_rate_reach_the_camera(hardware, start_camera):
    assert start_camera(fps=10, exposure_ms=125, exposure_stops=1, focus_m=0.5).newest(30)
    assert hardware.controls == {
        "FrameDurationLimits": (125_000, 125_000),
        "ExposureTime": 125_000,
        "ExposureValue": 1,
        "AfMode": 0,
        "LensPosition": 2,
    }


def test_a_control_that_the_camera_lacks_is_only_mentioned(hardware, start_camera, caplog):
    hardware.autofocus = False
    assert start_camera(focus_m=1).newest(30)
    assert "LensPosition" in caplog.text


def test_absent_at_the_start_then_unplugged(hardware, start_camera):
    hardware.plugged = False
    camera = start_camera()
    assert "absent" in wait_until(lambda: camera.problem)
    hardware.plugged = True
    wait_until(lambda: camera.state == "ok")
    hardware.plugged = False
    wait_until(lambda: "ribbon cable" in (camera.problem or ""))
    assert camera.down and camera.latest() is None and camera.newest(0) is None
    hardware.plugged = True
    wait_until(lambda: camera.state == "ok")
    assert camera.problem is None and not camera.stuck


def test_a_driver_that_hangs_is_down_and_then_stuck(hardware, start_camera, monkeypatch):
    monkeypatch.setattr("edgeface.camera.live.STUCK_AFTER_S", 3.5)
    camera = start_camera()
    assert camera.newest(30)
    hardware.plugged, hardware.hangs_on_close = False, True
    wait_until(lambda: camera.stuck)
    assert camera.down


def test_frozen_and_dark_pictures_are_told_apart_and_clear(hardware, start_camera):
    camera = start_camera(frozen_after_s=1, width_px=320, height_px=240)
    hardware.picture = lambda image: image
    wait_until(lambda: camera.state == "frozen")
    assert camera.down and camera.newest(0.2) is None
    hardware.picture = np.zeros_like
    wait_until(lambda: camera.state == "dark")
    assert not camera.down and "lens" in camera.problem and camera.newest(30)
    hardware.picture = noisy
    wait_until(lambda: camera.state == "ok")


def test_without_picamera2_the_error_says_what_to_install(start_camera, monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(EdgefaceError, match="apt install python3-picamera2"):
        start_camera()


@pytest.mark.parametrize(
    ("modes", "options", "mode", "size"),
    [
        (MODULE_2, {}, (1640, 1232), (1280, 962)),
        (MODULE_3, {}, (2304, 1296), (1280, 720)),
        (MODULE_2, {"width_px": 640, "height_px": 360}, (1640, 1232), (640, 360)),
        (MODULE_2, {"width_px": 1920}, (3280, 2464), (1920, 1442)),
    ],
)
def test_the_sensors_whole_view_is_used(hardware, start_camera, modes, options, mode, size):
    hardware.modes = modes
    assert start_camera(**options).newest(30).size == size
    assert hardware.sensor == {"output_size": mode, "bit_depth": 10}


@pytest.mark.parametrize(("fault", "words"), [("plugged", "absent"), ("busy", "Another program")])
def test_waiting_for_the_camera_leaks_nothing(hardware, start_camera, fault, words):
    setattr(hardware, fault, fault == "busy")
    camera = start_camera()
    says(camera, words)
    wait_until(lambda: len(hardware.tunings) > 3)
    setattr(hardware, fault, fault != "busy")
    becomes(camera, "ok")
    assert hardware.leaked == 0


@pytest.mark.parametrize("fault", ["cannot be opened", "loaded late"])
def test_what_cannot_succeed_here_asks_for_a_restart(
    hardware, start_camera, monkeypatch, tmp_path, fault
):
    monkeypatch.setattr("edgeface.camera.live.RESTART_AFTER_S", 0.5)
    hardware.broken, hardware.plugged = True, fault == "cannot be opened"
    camera = start_camera()
    if not hardware.plugged:
        (tmp_path / "video4linux/video0").mkdir(parents=True)
    wait_until(lambda: camera.stuck)
    assert fault in camera.problem and hardware.leaked <= 1


def test_the_tuning_file_is_set_before_libcamera_starts(
    hardware, start_camera, monkeypatch, tmp_path
):
    monkeypatch.setattr("edgeface.camera.picamera.TUNING_FOLDER", tmp_path)
    with pytest.raises(EdgefaceError, match="vc4"):
        start_camera(tuning_file="imx219_noir.json")
    (tmp_path / "vc4").mkdir()
    (tmp_path / "vc4/imx219_noir.json").write_text("{}")
    assert start_camera(tuning_file="imx219_noir.json").newest(30)
    assert hardware.tunings[0] == str(tmp_path / "vc4/imx219_noir.json")


def test_an_old_picamera2_is_refused(start_camera, monkeypatch):
    monkeypatch.delattr(Picamera2, "cancel_all_and_flush")
    with pytest.raises(EdgefaceError, match=r"0\.3\.20"):
        start_camera()


def test_picamera2s_chatter_stays_out_of_the_journal(start_camera, caplog):
    caplog.set_level("INFO")
    assert start_camera().newest(30)
    assert not caplog.text


def test_a_bug_is_called_ours_and_traced_once_without_its_text(hardware, start_camera, caplog):
    def faulty(_):
        raise TypeError(secret)

    hardware.picture, secret = faulty, "hunter2"
    camera = start_camera()
    says(camera, "bug in edgeface")
    wait_until(lambda: len(hardware.tunings) > 6)
    assert camera.down and "cable" not in camera.problem
    assert caplog.text.count("Traceback") == 1 and secret not in caplog.text
