"""`edgeface doctor`."""

import json
import sys
from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option

from edgeface.cli.flags import Config, Json, ModelPath, StateDir, WeightsDir
from edgeface.doctor.finding import Finding
from edgeface.settings import Settings, SettingsError, load_settings
from edgeface.tables import printable

_MARGIN = " " * 20


def doctor(
    speed: Annotated[
        bool, Option("--speed", help="Time each stage on this machine instead. Needs no face.")
    ] = False,
    source: Annotated[
        str | None, Option("--source", metavar="SOURCE", help="The camera to check.")
    ] = None,
    broker: Annotated[str | None, Option(metavar="URL", help="The broker to check.")] = None,
    device: Annotated[str | None, Option(metavar="ID", help="This door's id in topics.")] = None,
    as_json: Json = False,
    config: Config = None,
    model: ModelPath = None,
    state_dir: StateDir = None,
    weights_dir: WeightsDir = None,
) -> None:
    """Check the set-up, and say how to fix it. Stand in front of the camera meanwhile.

    Exits with 1 if there is a problem. Warnings alone give 0.
    """
    try:
        settings = load_settings(
            config,
            source=source,
            broker=broker,
            device=device,
            model=model,
            state_dir=state_dir,
            weights_dir=weights_dir,
        )
    except SettingsError as error:
        if speed:
            raise
        fix = "Correct that and check again. The other checks need the settings."
        findings = [Finding("config", "problem", str(error), fix)]
    else:
        if speed:
            _report_speed(settings, as_json)
            return
        from edgeface.doctor.checks import run_checks

        print("Checking. Stand in front of the camera.", file=sys.stderr)
        findings = run_checks(settings)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    else:
        print("\n".join(map(_shown, findings)))
    raise Exit(int(any(finding.level == "problem" for finding in findings)))


def _report_speed(settings: Settings, as_json: bool) -> None:
    from edgeface.doctor.speed import measure_speed

    print("Timing each stage.", file=sys.stderr)
    speed = measure_speed(settings)
    if as_json:
        print(json.dumps(asdict(speed)))
        return
    for stage, milliseconds in speed.stages_ms.items():
        print(f"{stage:<28}{milliseconds:8.2f} ms")
    if speed.advice:
        print(f"\n{_shown(speed.advice)}")


def _shown(finding: Finding) -> str:
    lines = [*finding.text.split("\n"), *([f"Fix: {finding.fix}"] if finding.fix else [])]
    level = finding.level.upper() if finding.level == "problem" else finding.level
    return f"{level:<9}{finding.topic:<11}" + f"\n{_MARGIN}".join(map(printable, lines))
