"""Every check, in the order that a user should fix things."""

from collections.abc import Iterator, Mapping
from typing import Any

from edgeface.doctor import installation, links
from edgeface.doctor.finding import Finding
from edgeface.doctor.picture import check_pictures
from edgeface.errors import EdgefaceError
from edgeface.recognizer.api import Recognizer
from edgeface.settings import Settings
from edgeface.vision.face import Image
from edgeface.vision.finder import Detector


def run_checks(
    settings: Settings,
    *,
    recognizer: Recognizer | None = None,
    health: Mapping[str, Any] | None = None,
    frame: Image | None = None,
) -> list[Finding]:
    """Downloads nothing.

    The daemon hands in its `recognizer`, its `health` and its newest `frame` (the region of
    interest, or None while the camera is down). Given `health`, no camera or broker is opened.
    """
    findings = list(installation.check_config(settings))
    detector = None
    try:
        findings += installation.check_model(settings, recognizer)
        weights, detector = installation.check_weights(settings, recognizer)
        findings.append(weights)
    except EdgefaceError as error:
        fix = "Correct `model`, or leave it out to use the model that comes with edgeface."
        findings.append(Finding("model", "problem", str(error), fix))
    findings += installation.check_gallery(settings)
    findings += installation.check_disk(settings)
    if health is None:
        findings += _from_outside(settings, detector)
    else:
        findings += links.check_daemon(health)
        findings += [links.daemon_broker(health), links.daemon_camera(health)]
        findings += check_pictures([] if frame is None else [frame], detector, settings)
    return [*findings, installation.check_clock()]


def _from_outside(settings: Settings, detector: Detector | None) -> Iterator[Finding]:
    health = links.daemon_health(settings)
    yield from links.check_daemon(health)
    # Only a trial notices an ACL that drops messages, but the daemon may have another broker.
    trusts_daemon = health and (
        "broker" in health["problems"] or "broker" not in settings.model_fields_set
    )
    yield links.daemon_broker(health) if health and trusts_daemon else links.try_broker(settings)
    if health and health["camera"] in ("down", "frozen"):
        yield links.daemon_camera(health)
        return
    camera, pictures = links.try_camera(settings)
    yield links.daemon_camera(health) if health else camera
    yield from check_pictures(pictures, detector, settings)
