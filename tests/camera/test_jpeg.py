from contextlib import suppress

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.camera.frame import CameraError
from edgeface.camera.jpeg import jpeg_shot, scan_start, split_jpegs
from edgeface.camera.options import CameraOptions
from tests.camera.fakes import RED, jpeg, noisy, scene, shows_the_scene

PLAIN = jpeg(noisy(scene(160, 120)))
WITH_RESTARTS = jpeg(noisy(scene(160, 120)), cv2.IMWRITE_JPEG_RST_INTERVAL, 4)
THUMBNAIL = jpeg(scene(16, 16))
WITH_THUMBNAIL = PLAIN[:2] + b"\xff\xe1" + (len(THUMBNAIL) + 2).to_bytes(2) + THUMBNAIL + PLAIN[2:]
JPEGS = st.sampled_from([PLAIN, WITH_RESTARTS, WITH_THUMBNAIL])


def developed(data, **options):
    options = CameraOptions(**options)
    return jpeg_shot(data, 0, options).frame(options)


@given(st.lists(JPEGS, max_size=4), st.integers(1, 5000), st.text(max_size=60))
def test_jpegs_are_found_however_the_stream_is_cut(jpegs, size, between):
    stream = between.encode().join([b"", *jpegs])
    chunks = (stream[at : at + size] for at in range(0, len(stream), size))
    assert list(split_jpegs(chunks)) == jpegs


@given(JPEGS, st.floats(0, 0.98), st.sampled_from([b"", b"\xff\xd9"]))
def test_a_cut_jpeg_is_no_frame_and_the_stream_goes_on(whole, share, ending):
    cut = whole[: int(len(whole) * share)] + ending
    assert developed(cut) is None
    found = list(split_jpegs([cut, b"\r\n--frame\r\n\r\n", PLAIN, PLAIN, WITH_RESTARTS]))
    assert found[-1] == WITH_RESTARTS


@given(JPEGS, st.floats(0, 0.7), st.floats(0.05, 0.25))
def test_a_jpeg_with_a_hole_is_no_frame(whole, start, length):
    scan = scan_start(whole) + 14
    at, rest = scan + int((len(whole) - scan) * start), int((len(whole) - scan) * length)
    assert developed(whole[:at] + whole[at + rest :]) is None


@given(JPEGS, st.integers(0, 1500), st.binary(min_size=1, max_size=8))
def test_no_bytes_crash_the_reader(whole, at, junk):
    data = whole[:at] + junk + whole[at + len(junk) :]
    with suppress(CameraError):
        for frame in filter(None, map(developed, [data, *filter(None, split_jpegs([data]))])):
            assert frame.image.shape[1::-1] == frame.size


def test_a_webcams_habits_lose_nothing():
    tables = slice(PLAIN.index(b"\xff\xc4"), scan_start(PLAIN))
    without_tables = PLAIN[: tables.start] + PLAIN[tables.stop :]
    for data in (without_tables, PLAIN[:-2] + b"\0" * 14 + PLAIN[-2:], PLAIN + b"\0" * 999):
        assert shows_the_scene(developed(data).image)
    assert developed(jpeg(scene()[..., 0])).image.shape == (240, 320, 3)


def test_a_stream_without_jpegs_is_given_up():
    with pytest.raises(CameraError, match="16 MB"):
        list(split_jpegs([PLAIN[:2000], *[bytes(10**6)] * 20]))


def test_the_full_picture_is_decoded_only_on_demand_and_once(monkeypatch):
    calls = []
    from simplejpeg import decode_jpeg

    def counting(*args, **kwargs):
        calls.append(decode_jpeg(*args, **kwargs))
        return calls[-1]

    monkeypatch.setattr("simplejpeg.decode_jpeg", counting)
    frame = developed(jpeg(scene(1280, 720)), rotation_degrees=180, region=(0.5, 0.5, 0.5, 0.5))
    assert (frame.size, frame.reduced.shape, len(calls)) == ((640, 360), (180, 320, 3), 1)
    assert frame.image[99, 99] == pytest.approx(RED, abs=5) == frame.reduced[99, 99]
    assert (frame.image.shape, frame.whole.shape, len(calls)) == ((360, 640, 3), (720, 1280, 3), 2)
