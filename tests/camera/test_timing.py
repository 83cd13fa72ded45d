import pytest

from edgeface.camera.frame import CameraError
from edgeface.camera.timing import StreamClock, Throttle


@pytest.mark.parametrize(
    ("source_fps", "taken"), [(10, 10), (15, 15), (25, 15), (30, 15), (60, 15)]
)
def test_the_throttle_holds_its_rate_through_jitter(source_fps, taken):
    throttle = Throttle(15)
    times = [index / source_fps + index % 3 * 0.003 for index in range(source_fps * 10)]
    assert sum(map(throttle.allows, times)) == pytest.approx(taken * 10, abs=1)


def dates(arrival, count):
    clock = StreamClock()
    return [clock.captured(index / 10, arrival(index / 10)) for index in range(count)]


def test_frames_that_piled_up_while_opening_are_dropped():
    captured = dates(lambda stamp: 100 + max(stamp, 2), 30)
    assert captured[:21] == [None] * 21
    assert captured[21:] == pytest.approx([100 + index / 10 for index in range(21, 30)])


def test_a_backlog_after_a_stall_keeps_its_age():
    captured = dates(lambda stamp: 100 + (4 if 2 < stamp < 4 else stamp), 50)
    assert captured[21:29] == [None] * 8
    assert captured[32:39] == pytest.approx([100 + i / 10 for i in range(32, 39)], abs=0.1)
    assert captured[41:] == pytest.approx([100 + i / 10 for i in range(41, 50)])


@pytest.mark.parametrize("rate", [0.97, 1.03])
def test_a_camera_clock_may_drift(rate):
    assert dates(lambda stamp: stamp * rate, 36_000)[-1] == pytest.approx(3599.9 * rate)


def test_a_stream_without_stamps_is_dated_on_arrival():
    clock = StreamClock()
    assert [clock.captured(0, now) for now in (1, 2, 9)] == [None, 2, 9]


def test_a_stream_that_falls_ever_further_behind_is_given_up():
    with pytest.raises(CameraError, match="behind"):
        dates(lambda stamp: stamp * 2, 100)
