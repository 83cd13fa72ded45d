"""`edgeface site`: run many doors from one gallery."""

import json
import logging
import signal
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from edgeface.cli.flags import Config, Json, ModelPath, StateDir, WeightsDir
from edgeface.errors import EdgefaceError
from edgeface.faults import FaultState
from edgeface.gallery.options import GalleryOptions
from edgeface.mqtt.login import read_login
from edgeface.mqtt.options import MqttOptions
from edgeface.settings import load_settings
from edgeface.tables import print_table

if TYPE_CHECKING:
    from edgeface.gallery.store import Gallery

app = typer.Typer(no_args_is_help=True, help="Run many doors from one gallery.")

Door = Annotated[str, Argument(metavar="DEVICE", help="That door's `device` setting.")]
Device = Annotated[str | None, Option(metavar="ID", help="This door's id.")]
_PRUNE_EVERY_S = 300
_NO_SITE = "This state folder is in no site. Run `edgeface site create NAME`, or `site join TOKEN`."


@app.command()
def create(
    name: Annotated[str, Argument(metavar="NAME", help="What to call the site.")],
    device: Device = None,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Make this gallery a site's source."""
    from edgeface.gallery.store import Gallery
    from edgeface.site import membership
    from edgeface.site.status import Snapshot, save_snapshot

    settings = load_settings(config, state_dir=state_dir, device=device)
    site = membership.create(Gallery(settings.state_dir, "command"), name, settings.device)
    save_snapshot(settings.state_dir, Snapshot(site_id=site.site_id))
    print(
        f"This gallery is now the source of the site {site.name!r}. Its backups hold the site's "
        "key.\nAdd a door with: edgeface site invite DEVICE"
    )


@app.command()
def invite(door: Door, state_dir: StateDir = None, config: Config = None) -> None:
    """Print the token with which another door joins."""
    from edgeface.site import membership

    token = membership.invite(_open(config, state_dir), door)
    print(
        f"On {door}, run `edgeface site join` with this token. Keep it secret: it opens the site's "
        "names, badges and vectors.",
        file=sys.stderr,
    )
    print(token.text)


@app.command()
def join(
    token: Annotated[str, Argument(metavar="TOKEN", help="From `site invite`, or - for stdin.")],
    replace: Annotated[
        bool, Option("--replace", help="Erase the people who are enrolled here.")
    ] = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Make this state folder follow a site. Needs no broker."""
    from edgeface.gallery.store import Gallery
    from edgeface.site import membership

    text = sys.stdin.read(membership.MAX_TOKEN_CHARS + 1) if token == "-" else token
    invited = membership.read_token(text)
    settings = load_settings(config, state_dir=state_dir)
    membership.join(Gallery(settings.state_dir, "command"), invited, replace)
    print(f"This door follows the site {invited.name!r}, and copies it while edgeface runs.")
    if settings.device != invited.device:
        print(f'It was invited as {invited.device}, so set device = "{invited.device}".')


@app.command()
def status(as_json: Json = False, state_dir: StateDir = None, config: Config = None) -> None:
    """Show each door's revision, and how old its copy is."""
    from edgeface.site.status import age_text, read_status

    site = read_status(_open(config, state_dir))
    if as_json or site is None:
        print(json.dumps(site) if as_json else _NO_SITE)
        return
    if site["role"] == "source":
        print(
            f"This is the source of the site {site['site']!r}, at revision {site['revision'] or 0}."
        )
    else:
        print(f"This door follows the site {site['site']!r}, whose source is {site['source']}.")
    rows = [
        [door["device"], door["state"], str(door["revision"] or "-"), age_text(door["age_s"])]
        for door in site["doors"]
    ]
    print_table(["door", "state", "revision", "age"], rows)
    if not rows:
        print("No door follows it. Add one with: edgeface site invite DEVICE")
    if site["problem"]:
        print(site["problem"])


@app.command()
def drop(door: Door, state_dir: StateDir = None, config: Config = None) -> None:
    """Shut a door out of the site, and change the site's key."""
    from edgeface.site import membership
    from edgeface.site.status import START_IT, confirmation, read_status

    gallery = _open(config, state_dir)
    membership.drop(gallery, door)
    print(f"Dropped {door}. It can read no later change, and erases its copy when it hears this.")
    site = read_status(gallery)
    if text := confirmation(gallery):
        print(text)
    elif site and not site["publishing"]:
        print(f"Nothing is publishing this site, so it has not heard yet. {START_IT}")


@app.command()
def leave(
    force: Annotated[
        bool, Option("--force", help="Forget a site that still has followers.")
    ] = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Leave the site. A follower erases its copy, and a source keeps its gallery."""
    from edgeface.site import membership

    left = membership.leave(_open(config, state_dir), force)
    print(f"Left the site {left.name!r}.")
    if isinstance(left, membership.Token):
        print(
            f"Its people are erased here. On {left.source}, run: edgeface site drop {left.device}"
        )


@app.command()
def serve(
    broker: Annotated[
        str | None, Option(metavar="URL", help="mqtt://host:port or mqtts://host:port.")
    ] = None,
    device: Device = None,
    config: Config = None,
    model: ModelPath = None,
    state_dir: StateDir = None,
    weights_dir: WeightsDir = None,
) -> None:
    """Publish the site, or follow it, with no camera. `edgeface run` does this too."""
    from edgeface.gallery.log import DecisionLog
    from edgeface.gallery.upkeep import prune
    from edgeface.recognizer.engine import open_engine
    from edgeface.site.service import SiteService

    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    settings = load_settings(
        config,
        broker=broker,
        device=device,
        model=model,
        state_dir=state_dir,
        weights_dir=weights_dir,
    )
    if not _open(config, state_dir).site_state():
        raise EdgefaceError(_NO_SITE)
    read_login(settings)  # unreadable secrets stop the start
    engine, fault = open_engine(settings, origin="site"), FaultState("Looking after the gallery")
    storage = settings.only(GalleryOptions)
    log = DecisionLog(settings.state_dir, storage)
    site = SiteService(engine.gallery, log, settings.only(MqttOptions), engine.extractor.key)
    site.start()
    next_prune = 0.0
    while not stopping.wait(0 if engine.templates.pending and not fault.problem else 1):
        try:
            engine.templates.refresh()  # derives the vectors that the gallery has not cached
            if time.monotonic() >= next_prune:
                next_prune = time.monotonic() + _PRUNE_EVERY_S
                prune(engine.gallery, storage)
            fault.clear()
        except Exception as error:
            fault.note(error)
    site.stop()


def _open(config: Path | None, state_dir: Path | None) -> "Gallery":
    from edgeface.gallery.store import Gallery

    return Gallery(load_settings(config, state_dir=state_dir).state_dir, "command")
