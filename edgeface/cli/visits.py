"""`edgeface visits`: see who came, and enrol a face from a visit."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from edgeface.cli.enroll import Allow, Force, report
from edgeface.cli.flags import Config, Json, ModelPath, StateDir, WeightsDir
from edgeface.recognizer.guidance import Check
from edgeface.tables import print_table

if TYPE_CHECKING:
    from edgeface.gallery.visits import StoredVisit, VisitLog
    from edgeface.settings import Settings

app = typer.Typer(no_args_is_help=True, help="See who came, and enrol a face from a visit.")

VisitId = Annotated[str, Argument(metavar="VISIT", help="An id from `edgeface visits list`.")]
_HEADINGS = ("visit", "time", "device", "who", "reason", "picture")


@app.command("list")
def list_visits(
    limit: Annotated[int, Option(min=1, max=10_000, metavar="N", help="The newest N.")] = 100,
    as_json: Json = False,
    model: ModelPath = None,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Show visits, newest first, with each stranger's repeat visits together."""
    from edgeface.gallery.store import Gallery
    from edgeface.gallery.visits import VisitLog
    from edgeface.settings import load_settings

    settings = load_settings(config, model=model, state_dir=state_dir)
    log, roster = VisitLog(settings.state_dir, settings), Gallery(settings.state_dir).roster()
    visits = log.read(limit + 1)
    groups = _grouped(settings, log, visits[:limit])
    if as_json:
        entries = [each.as_dict(roster) | {"group": g[0].id} for g in groups for each in g]
        print(json.dumps(entries))
    elif not visits:
        print(f"No visits are recorded in {settings.state_dir}.", file=sys.stderr)
    else:
        rows = [
            _cells(visit, visit.as_dict(roster), len(group) - place, len(group))
            for group in groups
            for place, visit in enumerate(group)
        ]
        print_table(_HEADINGS, rows)
    if len(visits) > limit:
        print(f"These are the newest {limit}. For more, use --limit.", file=sys.stderr)


@app.command()
def assign(
    visit: VisitId,
    name: Annotated[str, Argument(metavar="NAME", help="An enrolled person, or a new one.")],
    allow: Allow = None,
    force: Force = False,
    model: ModelPath = None,
    state_dir: StateDir = None,
    weights_dir: WeightsDir = None,
    config: Config = None,
) -> None:
    """Enrol a visit's face under this name, through enrolment's checks."""
    from edgeface.gallery.visits import VisitLog
    from edgeface.recognizer.engine import open_engine
    from edgeface.recognizer.visits import offer_from_visit
    from edgeface.settings import load_settings

    settings = load_settings(config, model=model, state_dir=state_dir, weights_dir=weights_dir)
    log = VisitLog(settings.state_dir, settings)
    log.face(visit)  # a mistyped id is an error, not a refusal
    engine = open_engine(settings, download=True, origin="command")
    draft = engine.enroller.draft_for(name, [offer_from_visit(log, engine.extractor, visit)])
    enrolment = engine.enroller.store(draft.overruling_all([*Check] if force else allow or []))
    if enrolment.complete and enrolment.person:
        log.assign(visit, enrolment.person.id)
        if not draft.person_id:
            print(f"{enrolment.name} is a new person, with no dates or hours.", file=sys.stderr)
    report([enrolment], engine.gallery)


@app.command()
def delete(visit: VisitId, state_dir: StateDir = None, config: Config = None) -> None:
    """Erase a visit and its picture. A face that was enrolled from it stays."""
    from edgeface.gallery.visits import VisitLog
    from edgeface.settings import load_settings

    settings = load_settings(config, state_dir=state_dir)
    VisitLog(settings.state_dir, settings).delete(visit)
    print(f"Visit {visit} is erased.")


def _grouped(
    settings: "Settings", log: "VisitLog", visits: list["StoredVisit"]
) -> list[list["StoredVisit"]]:
    if sum(each.outcome == "stranger" and each.has_picture for each in visits) < 2:
        return [[each] for each in visits]  # and no model need be loaded
    from edgeface.model.file import Model
    from edgeface.recognizer.extractor import FeatureExtractor
    from edgeface.recognizer.visits import group_visits
    from edgeface.vision.networks import Networks

    return group_visits(log, FeatureExtractor(Model(settings.model), Networks(settings)), visits)


def _cells(visit: "StoredVisit", entry: dict[str, Any], number: int, of: int) -> list[str]:
    from edgeface.decision.access import local_time

    who = entry["person"] or visit.outcome
    return [
        visit.id,
        f"{local_time(visit.time):%Y-%m-%d %H:%M:%S %Z}",
        visit.device or "",
        f"{who}, visit {number} of {of}" if of > 1 else who,
        visit.reason,
        "yes" if visit.has_picture else "",
    ]
