"""The frame loop: claims and frames in, decisions out."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from edgeface.camera.camera import Camera
from edgeface.camera.frame import Frame
from edgeface.daemon.members import LiveGallery
from edgeface.decision.door import Door
from edgeface.decision.moment import Event, Moment
from edgeface.decision.records import Claim, Reason, Scene
from edgeface.faults import FaultState
from edgeface.recognizer.analysis import FrameAnalyser, SceneFinder

LONGEST_WAIT_S = 0.25


class Loop:
    def __init__(
        self,
        *,
        camera: Camera,
        finder: SceneFinder,
        analyser: FrameAnalyser,
        gallery: LiveGallery,
        door: Door,
        claims: Callable[[], Iterable[Claim]],
        now: Callable[[], Moment],
        announce: Callable[[list[Event]], None],
    ) -> None:
        self.fault = FaultState("Looking at a frame")
        self.frames = 0
        self.seen: tuple[Frame, Scene] | None = None  # replaced whole, for other threads
        self._camera, self._finder, self._analyser = camera, finder, analyser
        self._gallery, self._door = gallery, door
        self._claims, self._now, self._announce = claims, now, announce
        self._woken = threading.Event()

    def turn(self) -> None:
        """Wait briefly for a frame or a claim, and deal with it."""
        frame, door = self._next_frame(), self._door
        door.enrolled(self._gallery.newly_enrolled())
        for claim in self._claims():
            self._announce(door.take(claim, self._now()))
        try:
            events = self._look(frame) if frame else door.tick(self._now())
        except Exception as error:
            self.fault.note(error)
            events = door.tick(replace(self._now(), fault=Reason.ERROR))
        self._announce(events)

    def _look(self, frame: Frame) -> list[Event]:
        """Track, ask the door which faces it needs, analyse those, decide."""
        found = self._finder.find(frame, frame.captured, eager=self._door.deadline is not None)
        requests = self._door.plan(found.scene, self._now())
        analyses = self._analyser.analyse(frame, found, requests, self._gallery.matcher)
        self.seen, self.frames = (frame, found.scene), self.frames + 1
        self.fault.clear()
        return self._door.see(analyses, self._now())

    def wake(self) -> None:
        """From any thread: a claim has come."""
        self._woken.set()
        self._camera.wake()

    def close(self) -> None:
        """Answer whatever is still open."""
        self._announce(self._door.close(self._now()))
        for claim in self._claims():
            self._announce(self._door.take(claim, replace(self._now(), fault=Reason.CAMERA_DOWN)))

    def _next_frame(self) -> Frame | None:
        """A frame that is not taken is not decoded, so the door rests when it can."""
        woken = self._woken.wait(max(self._door.rests_until - time.monotonic(), 0))
        self._woken.clear()
        deadline = self._door.deadline
        left_s = LONGEST_WAIT_S if deadline is None else deadline - time.monotonic()
        return None if woken else self._camera.newest(max(0, min(LONGEST_WAIT_S, left_s)))
