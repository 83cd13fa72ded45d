"""`edgeface run`."""

import logging
import signal
import sys
from typing import Annotated

from typer import Exit, Option

from edgeface.cli.flags import Config, ModelPath, StateDir, WeightsDir
from edgeface.mqtt.options import REPLAY_DEVICE
from edgeface.settings import load_settings

_SOURCE = "picamera, /dev/video0, an rtsp:// or http:// URL, a video, or a folder of images."
_DEVICE = "This door's id in topics. Without this flag, a replay is device `replay`."


def run(
    source: Annotated[str | None, Option("--source", metavar="SOURCE", help=_SOURCE)] = None,
    broker: Annotated[
        str | None, Option(metavar="URL", help="mqtt://host:port or mqtts://host:port.")
    ] = None,
    device: Annotated[str | None, Option(metavar="ID", help=_DEVICE)] = None,
    watch: Annotated[
        bool | None,
        Option("--watch/--no-watch", help="Identify whoever comes, or only answer claims."),
    ] = None,
    config: Config = None,
    model: ModelPath = None,
    state_dir: StateDir = None,
    weights_dir: WeightsDir = None,
) -> None:
    """Watch a camera, answer claims, and publish decisions over MQTT."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until there is something to wind down
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    settings = load_settings(
        config,
        source=source,
        broker=broker,
        device=device,
        watch=watch,
        model=model,
        state_dir=state_dir,
        weights_dir=weights_dir,
    )
    from edgeface.daemon.service import serve

    raise Exit(serve(settings, replay_device=device or REPLAY_DEVICE))
