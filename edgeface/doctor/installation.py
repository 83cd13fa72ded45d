"""Checks on what is on this machine: config, model, weights, gallery, disk and clock."""

import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from edgeface.decision.access import local_time
from edgeface.doctor.finding import Finding
from edgeface.errors import EdgefaceError
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.database import DamagedError, StorageError
from edgeface.gallery.store import Gallery
from edgeface.model.file import Model
from edgeface.recognizer.engine import Engine
from edgeface.recognizer.operating_point import OperatingPoint
from edgeface.settings import Settings
from edgeface.vision.finder import Detector, open_detector
from edgeface.vision.networks import Networks
from edgeface.vision.spaces import face_space

LOW_DISK_MB = 100
MOST_DAMAGE_SHOWN = 10


def check_config(settings: Settings) -> Iterator[Finding]:
    yield Finding("config", "ok", f"The settings for device {settings.device} are valid.")
    if settings.allow_unsafe_rates:
        text = "allow_unsafe_rates is set, so strangers may often be accepted."
        yield Finding("config", "warning", text, "Remove it before you connect a lock.")
    if settings.liveness != "on":
        when = "off" if settings.liveness == "off" else "skipped at night"
        text = f"The liveness check is {when}, so a photo of a member is accepted."
        yield Finding("config", "warning", text, 'Set liveness = "on".')


def check_model(settings: Settings, engine: Engine | None) -> Iterator[Finding]:
    """Raises if the model cannot be read."""
    model = engine.model if engine else Model(settings.model)
    rates = engine.operating_point if engine else OperatingPoint(model, settings)
    text = f"Model {model.id} supports false-accept rates down to {rates.strictest_rate:g}."
    if rates.kept:
        yield Finding("model", "ok", text)
    else:
        fix = (
            "Use another model, or raise verify_false_accept_rate and identify_false_accept_rate "
            "to at least that. Until then the daemon does not start."
        )
        yield Finding("model", "problem", text, fix)
    if not face_space(model.face_space).fit_for_a_lock:
        text = "This model compares raw pixels, which is too weak for a lock."
        yield Finding("model", "warning", text, "Leave `model` out to use the default one.")


def check_weights(settings: Settings, engine: Engine | None) -> tuple[Finding, Detector | None]:
    """Also gives the detector, if it opens."""
    model = engine.model if engine else Model(settings.model)
    networks = engine.networks if engine else Networks(settings, download=False)
    space = face_space(model.face_space)
    wanted = space.needs(model.detector, settings.liveness != "off")
    try:
        model.require_weights({each.file: each.digests for each in space.needs(model.detector)})
        damaged = networks.prepare(wanted)
        detector = engine.extractor.detector if engine else open_detector(model.detector, networks)
    except EdgefaceError as error:
        fix = "Do as that says, and then run: edgeface prepare"
        return Finding("weights", "problem", str(error), fix), None
    if damaged:
        text = f"{damaged[0]} was damaged, and has been prepared again."
        fix = "Restart the daemon. If this recurs, the card is failing: replace it."
        return Finding("weights", "warning", text, fix), detector
    return Finding("weights", "ok", f"{len(wanted)} networks are ready."), detector


def check_gallery(state_dir: Path) -> Iterator[Finding]:
    try:
        gallery = Gallery(state_dir)
        damage = gallery.check()
        people = list(gallery.roster())
    except DamagedError as error:
        yield Finding("gallery", "problem", str(error), "Run: edgeface gallery restore FILE")
        return
    except StorageError as error:
        yield Finding("gallery", "problem", str(error), "Check state_dir, its owner and its disk.")
        return
    enrol = "Run: edgeface enroll NAME PHOTO..."
    if not people:
        yield Finding("gallery", "warning", f"Nobody is enrolled in {state_dir}.", enrol)
        return
    faces = sum(person.faces for person in people)
    for each in damage[:MOST_DAMAGE_SHOWN]:
        fix = "If damage recurs, the card is failing: back the gallery up, and replace it."
        yield Finding("gallery", "problem" if each.lost else "warning", str(each), fix)
    state = f"Damaged faces: {len(damage)}." if damage else "It is whole."
    yield Finding("gallery", "ok", f"{state} People: {len(people)}. Faces: {faces}.")
    if faceless := sum(not person.faces for person in people):
        text = f"People with no face, who are never accepted: {faceless}."
        yield Finding("gallery", "warning", text, f"`edgeface gallery list` shows who. {enrol}")


def check_disk(folder: Path) -> Iterator[Finding]:
    if not os.access(folder, os.R_OK):
        return  # the gallery's check has said so
    free_mb = shutil.disk_usage(folder).free // 1_000_000
    if not os.access(folder, os.W_OK):
        text = f"{folder} is read-only, so nothing is logged or enrolled."
        fix = "Check the folder's owner. An SD card that turns read-only needs replacing."
        yield Finding("disk", "problem", text, fix)
    elif free_mb < LOW_DISK_MB:
        text = f"Only {free_mb} MB are free in {folder}."
        yield Finding("disk", "warning", text, "Free some space, or lower log_max_rows.")
    else:
        yield Finding("disk", "ok", f"{free_mb:,} MB are free.")


def check_clock() -> Finding:
    now = local_time(datetime.now(UTC)).strftime("%Y-%m-%d %H:%M %Z")
    if clock_is_set():
        return Finding("clock", "ok", f"It is {now}. People's hours follow this time zone.")
    return Finding(
        "clock",
        "problem",
        f"The clock says {now} but has not been set, so people with dates or hours are refused.",
        "Connect to a network with a time server, and run: sudo timedatectl set-ntp true",
    )
