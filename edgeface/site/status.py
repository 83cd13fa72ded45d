"""How a site stands. Whoever serves it leaves a snapshot in the state folder for the others."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from edgeface.files import keep_private, replacing
from edgeface.gallery.store import Gallery
from edgeface.site.membership import Site, Token, membership
from edgeface.site.messages import Held, Message, UnreadableError

PROMISED_S = 2  # for a change to reach a connected door
DOORS_NAMED = 10
SERVING = "site.lock"
START_IT = "Start edgeface, or run `edgeface site serve`."

Status = dict[str, Any]
Standing = Literal["current", "behind", "away", "invited"]


class DoorState(Message):
    state: Standing = "invited"
    revision: int | None = None
    current_at: float | None = None  # when its copy was last known to be the source's
    problem: str | None = None


class Snapshot(Message):
    site_id: str = ""
    written: float = 0
    problem: str | None = None
    connected: bool = False  # on a source: its messages get through
    caught_up: bool = False
    revision: int | None = None
    doors: dict[str, DoorState] = Field(default_factory=dict)  # by invitation
    # The rest is the source's: what it has taken in, and what it made of that.
    covers: str = ""
    held: Held = Held()


def covered(gallery_revision: object, site: Site) -> str:
    return f"{gallery_revision} {site.mark}"


def load_snapshot(state_dir: Path, site_id: str) -> Snapshot:
    """An empty one, with no `site_id`, if this folder has never served the site."""
    try:
        snapshot = Snapshot.unpack((state_dir / "site.json").read_bytes())[0]
    except (FileNotFoundError, UnreadableError):
        return Snapshot()
    return snapshot if snapshot.site_id == site_id else Snapshot()


def save_snapshot(state_dir: Path, snapshot: Snapshot) -> None:
    with replacing(state_dir / "site.json") as draft:
        draft.write_bytes(snapshot.model_copy(update={"written": time.time()}).pack())
        keep_private(draft)


@contextmanager
def holding(lock: Path) -> Iterator[bool]:
    """Whether the lock was free. It is held until the block ends."""
    # Not opened for writing, which would keep the disk from being made read-only.
    handle = os.open(lock, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        keep_private(lock)
        yield _locked(handle, fcntl.LOCK_EX)
    finally:
        os.close(handle)


def is_held(lock: Path) -> bool:
    try:
        with lock.open() as file:
            return not _locked(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def read_status(gallery: Gallery) -> Status | None:
    member = membership(gallery.site_state())
    if member is None:
        return None
    state_dir = gallery.state_dir
    snapshot = load_snapshot(state_dir, member.site_id)
    running = is_held(state_dir / SERVING)
    if isinstance(member, Site) and snapshot.covers != covered(gallery.revision(), member):
        snapshot = _outdated(snapshot)
    return describe(member, snapshot, running)


def describe(
    member: Site | Token, snapshot: Snapshot, running: bool, coarse: bool = False
) -> Status:
    """`coarse` rounds ages up, so that they change seldom."""
    is_source = isinstance(member, Site)
    devices = member.doors if isinstance(member, Site) else {member.invitation: member.device}
    doors = [
        _describe_door(device, snapshot.doors.get(invitation, DoorState()), running)
        for invitation, device in sorted(devices.items(), key=lambda door: door[1])
    ]
    late = [d for d in doors if d["state"] in ("behind", "invited") and _is_late(d["age_s"])]
    for door in doors:
        if coarse and door["age_s"]:
            door["age_s"] += -door["age_s"] % (10 if door["age_s"] < 120 else 60)
    if not running:
        task = "publishing this site" if is_source else "bringing this door the site's changes"
        problems = [f"Nothing is {task}. {START_IT}"]
    elif snapshot.problem:
        problems = [snapshot.problem]
    elif is_source and late:
        problems = [f"Behind the source: {_named(late)}. Check that each is on and has joined."]
    else:
        problems = []
    problems += [door["problem"] for door in doors if door["problem"]][:DOORS_NAMED]
    if not is_source and doors[0]["state"] != "current" and problems:
        problems.append(_copy_age(doors[0]["age_s"]))
    return {
        "site": member.name,
        "role": "source" if is_source else "follower",
        "source": member.source,
        "running": running,
        "publishing": is_source and running and snapshot.connected,
        "revision": snapshot.revision,
        "age_s": 0 if is_source else doors[0]["age_s"],
        "problem": " ".join(problems) or None,
        "doors": doors,
    }


def confirmation(gallery: Gallery, patience_s: float = PROMISED_S + 1) -> str | None:
    """Wait for the doors to confirm the gallery as it is now, and say which have not."""
    deadline = time.monotonic() + patience_s
    while (status := read_status(gallery)) and status["role"] == "source" and status["doors"]:
        waiting = [d for d in status["doors"] if d["state"] not in ("current", "away")]
        if not waiting:
            return f"Confirmed by every door: {_named(status['doors'], ages=False)}."
        if not status["running"]:
            return (
                f"Nothing is publishing this site, so this has not reached "
                f"{_named(waiting, ages=False)}. {START_IT}"
            )
        if time.monotonic() >= deadline:
            cause = "" if status["publishing"] else f" Nothing is publishing: {status['problem']}"
            return (
                f"Not confirmed yet by {_named(waiting)}. Until a door has it, the old rights hold "
                f"there.{cause} See `edgeface site status`."
            )
        time.sleep(0.05)
    return None


def age_text(age_s: float | None) -> str:
    if age_s is None:
        return "never"
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if age_s >= 2 * length:
            return f"{age_s // length:.0f} {unit}"
    return f"{age_s:.0f} s" if age_s else "now"


def _outdated(snapshot: Snapshot) -> Snapshot:
    """The gallery has moved on since, so no door is known to have it."""
    behind = {"state": "behind"}
    doors = {
        invitation: door if door.state == "invited" else door.model_copy(update=behind)
        for invitation, door in snapshot.doors.items()
    }
    return snapshot.model_copy(update={"doors": doors})


def _describe_door(device: str, door: DoorState, running: bool) -> Status:
    state = "away" if door.state == "current" and not running else door.state
    age_s = None
    if state == "current":
        age_s = 0
    elif door.current_at is not None:
        age_s = max(round(time.time() - door.current_at), 1)
    return {
        "device": device,
        "revision": door.revision,
        "age_s": age_s,
        "state": state,
        "problem": door.problem,
    }


def _is_late(age_s: float | None) -> bool:
    return age_s is None or age_s > PROMISED_S


def _named(doors: list[Status], ages: bool = True) -> str:
    def one(door: Status) -> str:
        if not ages:
            return door["device"]
        if door["age_s"] is None:
            return f"{door['device']} (no copy confirmed yet)"
        return f"{door['device']} (its copy is {age_text(door['age_s'])} old)"

    return ", ".join(map(one, doors))


def _copy_age(age_s: float | None) -> str:
    if age_s is None:
        return "This door has no confirmed copy of the gallery."
    return f"This door's copy of the gallery is {age_text(age_s)} old."


def _locked(handle: int, kind: int) -> bool:
    try:
        fcntl.flock(handle, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def mismatch(source_version: str, version: str, device: str) -> str:
    """What to do when a follower cannot use what the source sends."""
    ours, theirs = ([int(n) for n in re.findall(r"\d+", v)[:3]] for v in (source_version, version))
    start = f"{device} cannot use the source's gallery"
    if ours == theirs:
        return f"{start}, since its model has another face space or detector. Give both one model."
    older = device if theirs < ours else "the source"
    return f"{start}: it runs edgeface {version}, and the source {source_version}. Upgrade {older}."
