"""Every check, in the order that a user should fix things."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgeface.doctor import installation, links
from edgeface.doctor.finding import Finding
from edgeface.doctor.picture import check_pictures
from edgeface.errors import EdgefaceError
from edgeface.recognizer.engine import Engine
from edgeface.settings import Settings
from edgeface.vision.face import Image
from edgeface.vision.finder import Detector

INSTALLED_CONFIGS = Path("/etc/edgeface")
_SETTING = re.compile(r"`(\w+)`|(\w+_\w+)|(\w+) =")


def run_checks(settings: Settings) -> list[Finding]:
    """Downloads nothing. The camera and the broker are tried, through the daemon if it runs."""
    findings, detector = _installed(settings, None)
    findings += [*_from_outside(settings, detector), installation.check_clock()]
    return [located(each, settings.file) for each in findings]


def check_installation(
    settings: Settings, engine: Engine | None = None, frame: Image | None = None
) -> list[Finding]:
    """The slow checks, for the console. It opens no camera and no broker."""
    findings, detector = _installed(settings, engine)
    findings += check_pictures([] if frame is None else [frame], detector, settings)
    return [located(each, settings.file) for each in findings]


def check_running(settings: Settings, health: Mapping[str, Any]) -> list[Finding]:
    """What follows at once from the daemon's health."""
    findings = [*links.check_daemon(health), links.daemon_broker(health)]
    findings += [links.daemon_camera(health), installation.check_clock()]
    return [located(each, settings.file) for each in findings]


def located(finding: Finding, config: Path | None) -> Finding:
    """A fix that changes a setting also says where, and what makes it take effect."""
    mentioned = {name for match in _SETTING.findall(finding.fix or "") for name in match}
    if mentioned.isdisjoint(Settings.model_fields):
        return finding
    where = f"Edit {config}" if config else "Put settings in a file that you name with --config"
    restart = "restart `edgeface run`."
    if config and config.parent == INSTALLED_CONFIGS:
        restart = f"run `sudo systemctl restart edgeface@{config.stem}`."
    return replace(finding, fix=f"{finding.fix} {where}, then {restart}")


def _installed(settings: Settings, engine: Engine | None) -> tuple[list[Finding], Detector | None]:
    findings, detector = list(installation.check_config(settings)), None
    try:
        findings += installation.check_model(settings, engine)
        weights, detector = installation.check_weights(settings, engine)
        findings.append(weights)
    except EdgefaceError as error:
        fix = "Correct `model`, or leave it out to use the model that comes with edgeface."
        findings.append(Finding("model", "problem", str(error), fix))
    findings += installation.check_gallery(settings.state_dir)
    findings += installation.check_disk(settings.state_dir)
    return findings, detector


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
