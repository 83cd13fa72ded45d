"""Checks on what the camera sees: rotation, colour order, face size and light."""

from collections.abc import Iterator, Sequence

from edgeface.doctor.finding import Finding
from edgeface.settings import Settings
from edgeface.vision.align import align_portrait
from edgeface.vision.face import Image
from edgeface.vision.finder import Detector, Upright, find_upright
from edgeface.vision.liveness import is_grey
from edgeface.vision.quality import MIN_LIGHT, Quality, measure

ROOM_TO_SPARE = 1.5  # over the least size and light that the daemon takes
BURNT_OUT = 252
BLUE_OVER_RED = 1.15  # every skin reflects more red than blue


def check_pictures(
    pictures: Sequence[Image], detector: Detector | None, settings: Settings
) -> Iterator[Finding]:
    """Judges the clearest face in any of the pictures."""
    if not pictures or not detector:
        return
    views = [view for each in pictures if (view := find_upright(detector, each)).faces]
    if not views:
        text = "No face is in view, so rotation, colour order, face size and light are unchecked."
        yield Finding("face", "warning", text, "Stand where a visitor would, and check again.")
        return
    view = max(views, key=lambda view: view.faces[0].confidence)
    quality = measure(view.image, view.faces[0])
    yield _rotation(90 * view.quarters, settings)
    if not is_grey(view.image):
        yield _colour_order(view)
    yield _size(quality, settings.min_face_px)
    yield _light(quality)
    if (flaw := quality.flaw(0) or quality.handicap) and flaw.reason != "too_dark":
        measured, _, fix = flaw.detail.partition(": ")
        yield Finding("face", "warning", f"{measured.capitalize()}.", f"{fix.capitalize()}.")


def _rotation(turned_degrees: int, settings: Settings) -> Finding:
    if not turned_degrees:
        return Finding("rotation", "ok", "The face is upright.")
    # Mirroring comes after rotation, and reverses its sense.
    wanted = (settings.rotation_degrees + turned_degrees * (-1 if settings.mirror else 1)) % 360
    text = f"The face is {'upside down' if turned_degrees == 180 else 'on its side'}."
    return Finding("rotation", "problem", text, f"Set rotation_degrees = {wanted}.")


def _colour_order(view: Upright) -> Finding:
    blue, _, red = align_portrait(view.image, view.faces[0])[56:84, 34:78].mean(axis=(0, 1))
    if blue <= BLUE_OVER_RED * red:
        return Finding("colour", "ok", "Red and blue are in the right order.")
    return Finding(
        "colour",
        "warning",
        "The face is blue: red and blue are swapped, or the light is very blue.",
        "Correct the pixel format or the white balance in the camera or the program that "
        "streams it. Use white light.",
    )


def _size(quality: Quality, least_px: int) -> Finding:
    text = f"The face is {quality.width_px:.0f} px wide, and {least_px} is the least."
    if quality.width_px >= ROOM_TO_SPARE * least_px:
        return Finding("face size", "ok", text)
    fix = "Move the camera closer, or raise width_px and height_px."
    return Finding("face size", "problem" if quality.width_px < least_px else "warning", text, fix)


def _light(quality: Quality) -> Finding:
    text = f"The face's brightness is {quality.light:.0f} of 255, and {MIN_LIGHT} is the least."
    if quality.light >= BURNT_OUT:
        fix = "Lower exposure_stops, or turn the lamp away."
        return Finding("light", "warning", "Parts of the face are burnt out to white.", fix)
    if quality.light >= ROOM_TO_SPARE * MIN_LIGHT:
        return Finding("light", "ok", text)
    fix = "Add light from the front, keep the sky out of view, or raise exposure_stops."
    return Finding("light", "problem" if quality.light < MIN_LIGHT else "warning", text, fix)
