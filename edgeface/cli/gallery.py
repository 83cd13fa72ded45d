"""`edgeface gallery`: list, change, erase and back up people."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from edgeface.cli.flags import Config, Csv, DryRun, Json, StateDir, Yes
from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import Changes, as_dict, as_text, changed, describe_change
from edgeface.gallery.dates import DateOrder, parse_date
from edgeface.gallery.hours import parse_hours
from edgeface.gallery.people import Person, Roster, clean_badges
from edgeface.tables import print_table

if TYPE_CHECKING:
    from edgeface.gallery.store import Gallery

app = typer.Typer(no_args_is_help=True, help="List, change, erase and back up people.")

Name = Annotated[str, Argument(metavar="NAME", help="An enrolled person.")]
Badges = list[str] | None
_COLUMNS = ("name", "faces", "enabled", "badges", "start", "end", "hours")


@app.command("list")
def list_people(
    as_json: Json = False, as_csv: Csv = False, state_dir: StateDir = None, config: Config = None
) -> None:
    """Show who is enrolled."""
    from edgeface.gallery.sheet import write_sheet

    if as_json and as_csv:
        raise EdgefaceError("Choose --json or --csv, not both.")
    gallery = _open(config, state_dir)
    roster = gallery.roster()
    if as_json:
        print(json.dumps([as_dict(person) for person in roster]))
    elif as_csv:
        write_sheet(sys.stdout, _COLUMNS, map(as_text, roster))
    elif roster:
        print_table(_COLUMNS, ([row[name] for name in _COLUMNS] for row in map(as_text, roster)))
    else:
        _say(
            f"Nobody is enrolled in {gallery.database.path.parent}. "
            "Add someone with `edgeface enroll NAME PHOTO...`."
        )


@app.command("set")
def set_person(
    name: Name,
    rename: Annotated[str | None, Option("--name", "--rename", help="A new name.")] = None,
    enabled: Annotated[
        bool | None, Option("--enable/--disable", help="Let them in again, or keep them out.")
    ] = None,
    badge: Annotated[Badges, Option(metavar="ID", help="Add a badge. May be repeated.")] = None,
    remove_badge: Annotated[Badges, Option(metavar="ID", help="Take a badge away.")] = None,
    no_badges: Annotated[bool, Option("--no-badges", help="Take all their badges away.")] = False,
    start: Annotated[str | None, Option(metavar="DATE", help="First day, or 'none'.")] = None,
    end: Annotated[str | None, Option(metavar="DATE", help="Last day, or 'none'.")] = None,
    hours: Annotated[
        str | None, Option(help="Such as 'mon-fri 08:00-18:00; sat 22:00-02:00', or 'always'.")
    ] = None,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Change a person's name, badges, dates or hours, or disable them."""
    changes: Changes = {}
    if rename is not None:
        changes["name"] = rename
    if enabled is not None:
        changes["enabled"] = enabled
    if start is not None:
        changes["start"] = parse_date(start)
    if end is not None:
        changes["end"] = parse_date(end)
    if hours is not None:
        changes["hours"] = parse_hours(hours)
    if not (changes or badge or remove_badge or no_badges):
        raise EdgefaceError("Say what to change. `edgeface gallery set --help` lists the choices.")

    def plan(roster: Roster) -> list[Person]:
        person = roster.get(name)
        kept = [] if no_badges else _badges_without(person, remove_badge or [])
        return [changed(person, changes | {"badges": kept + (badge or [])})]

    [(before, after)] = _open(config, state_dir).edit(plan)
    print(describe_change(before, after))


@app.command("import")
def import_people(
    file: Annotated[Path, Argument(metavar="CSV", help="A heading, then one person a line.")],
    sync: Annotated[bool, Option("--sync", help="Disable whoever is not in the file.")] = False,
    dry_run: DryRun = False,
    date_order: Annotated[DateOrder | None, Option(help="How to read 01/02/2027.")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1250, if it is not UTF-8.")] = None,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Set many people's badges, dates and hours, all or nothing.

    The columns are name, badges, enabled, start, end and hours. Only name is needed.
    """
    from edgeface.gallery.importing import plan_import
    from edgeface.gallery.sheet import read_sheet

    sheet = read_sheet(file, encoding)
    if sheet.ignored:
        _say(f"Ignoring unknown columns: {', '.join(map(repr, sheet.ignored))}.")
    gallery = _open(config, state_dir)
    edits = gallery.edit(lambda roster: plan_import(sheet, roster, sync, date_order), dry_run)
    lines = [describe_change(before, after) for before, after in edits if before != after]
    sys.stdout.writelines(f"{line}\n" for line in lines)
    added = sum(before is None for before, _ in edits)
    _say(f"{added} added, {len(lines) - added} changed, {len(edits) - len(lines)} unchanged.")
    if dry_run:
        _say("That was a dry run: nothing was stored.")
    elif added:
        _say("New people have no faces yet. Add those with `edgeface enroll`.")


@app.command()
def remove(name: Name, yes: Yes = False, state_dir: StateDir = None, config: Config = None) -> None:
    """Erase a person and their faces for good."""
    gallery = _open(config, state_dir)
    _confirm(f"Erase {gallery.get(name).name} for good?", yes)
    print(f"Erased {gallery.remove(name).name}.")


@app.command()
def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="Where to write it.")],
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Copy the gallery to one owner-only file. The daemon may keep running."""
    from edgeface.gallery.backup import write_backup

    people = write_backup(_open(config, state_dir), file)
    print(f"Backed up {people} {'person' if people == 1 else 'people'} to {file}.")


@app.command()
def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="From `edgeface gallery backup`.")],
    dry_run: DryRun = False,
    yes: Yes = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Replace the gallery with a backup, after saying whom that affects."""
    from edgeface.gallery import backup

    saved = backup.open_backup(file)
    gallery = _open(config, state_dir)
    differences = backup.differences(gallery, saved)
    lines = [
        *(f"Bring back {person.name}" for person in differences.brought_back),
        *(f"Drop {person.name}" for person in differences.dropped),
        *(f"Revert {describe_change(now, then)}" for now, then in differences.reverted),
    ]
    print("\n".join(lines) or "The backup holds the same people as the gallery.", flush=True)
    if dry_run:
        _say("That was a dry run: nothing was restored.")
        return
    _confirm("Restore?", yes)
    backup.restore(gallery, saved)
    _say(f"Restored {file}.")


def _open(config: Path | None, state_dir: Path | None) -> "Gallery":
    from edgeface.gallery.store import Gallery
    from edgeface.settings import load_settings

    return Gallery(load_settings(config, state_dir=state_dir).state_dir)


def _badges_without(person: Person, unwanted: list[str]) -> list[str]:
    dropped = set(clean_badges(unwanted))
    if missing := dropped - set(person.badges):
        raise EdgefaceError(
            f"{person.name!r} has no badge {min(missing)!r}. `edgeface gallery list` shows theirs."
        )
    return [badge for badge in person.badges if badge not in dropped]


def _confirm(question: str, yes: bool) -> None:
    if not yes and sys.stdin and sys.stdin.isatty():
        typer.confirm(question, abort=True, err=True)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
