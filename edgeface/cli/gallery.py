"""`edgeface gallery`: list, change, erase and back up people."""

import json
import signal
import sys
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer
from typer import Argument, Option

from edgeface.cli.flags import Config, Csv, DryRun, Json, StateDir, Yes
from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import (
    Changes,
    as_dict,
    as_text,
    changed,
    describe_change,
    split_badges,
    takes_access_away,
    why_not_allowed,
)
from edgeface.gallery.dates import DateOrder, format_time
from edgeface.gallery.people import Person, clean_badges
from edgeface.tables import print_table

if TYPE_CHECKING:
    from edgeface.gallery.restoring import RestorePlan
    from edgeface.gallery.store import Gallery
    from edgeface.gallery.tables import Change

app = typer.Typer(no_args_is_help=True, help="List, change, erase and back up people.")

Name = Annotated[str, Argument(metavar="NAME", help="An enrolled person.")]
Badges = list[str] | None
_COLUMNS = ("name", "faces", "enabled", "badges", "start", "end", "hours", "doors", "member_id")
_HISTORY_ROWS = 100
_STANDARD_STREAM = Path("-")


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
            f"Nobody is enrolled in {gallery.state_dir}. "
            "Add someone with `edgeface enroll NAME PHOTO...`."
        )


@app.command()
def show(
    name: Name, as_json: Json = False, state_dir: StateDir = None, config: Config = None
) -> None:
    """Show all that is held about a person, with each face's id."""
    from edgeface.gallery.clock import clock_is_set
    from edgeface.gallery.log import DecisionLog
    from edgeface.gallery.visits import VisitLog

    gallery = _open(config, state_dir)
    person = gallery.get(name)
    damaged = {damage.face_id for damage in gallery.check_people([person]) if damage.lost}
    faces = [
        {"id": f.id, "kind": f.kind, "time": f.time, "origin": f.origin, "damaged": f.id in damaged}
        for f in gallery.face_records(person.id)
    ]
    history = gallery.history(person.id)
    refusal = why_not_allowed(person, datetime.now(UTC), clock_is_set())
    try:
        visits = VisitLog(gallery.state_dir).read(limit=None, person_id=person.id)
        logged = {
            "decisions": DecisionLog(gallery.state_dir).count(person.id),
            "visits": len(visits),
            "visit_pictures": sum(visit.has_picture for visit in visits),
        }
    except EdgefaceError as error:
        logged = {}
        _say(str(error))
    if as_json:
        lists = {
            "faces": [face for face in faces if face["kind"] != "learned"],
            "learned": [face for face in faces if face["kind"] == "learned"],
            "history": [asdict(change) for change in history],
        }
        print(json.dumps(as_dict(person) | {"not_allowed": refusal} | logged | lists))
        return
    for title, cell in (as_text(person) | logged | {"not allowed": refusal or ""}).items():
        if cell != "":
            print(f"{title.replace('_', ' '):15} {cell}")
    print()
    print_table(
        ("face", "kind", "added", "from", "state"),
        (
            [f.id, f.kind, format_time(f.time), f.origin, "damaged" * (f.id in damaged)]
            for f in gallery.face_records(person.id)
        ),
    )
    print()
    _print_history(history[-_HISTORY_ROWS:], {person.id: ""})


@app.command()
def history(
    person: Annotated[str | None, Option(metavar="NAME", help="A name, or a person's id.")] = None,
    limit: Annotated[
        int | None,
        Option(min=1, max=10**9, metavar="N", help=f"The newest N. A table shows {_HISTORY_ROWS}."),
    ] = None,
    as_json: Json = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Show who was added, changed or erased, when and from where."""
    gallery = _open(config, state_dir)
    changes = gallery.history(
        None if person is None else gallery.person_id(person),
        limit or (None if as_json else _HISTORY_ROWS + 1),
    )
    names = {each.id: each.name for each in gallery.people({c.person_id for c in changes})}
    if as_json:
        print(json.dumps([vars(c) | {"person": names.get(c.person_id)} for c in changes]))
        return
    if not changes:
        _say(f"No changes found in {gallery.state_dir}.")
    elif not limit and len(changes) > _HISTORY_ROWS:
        _say(f"These are the newest {_HISTORY_ROWS}. For more, use --limit or --json.")
    _print_history(changes[-(limit or _HISTORY_ROWS) :], names)


@app.command("set")
def set_person(
    name: Name,
    rename: Annotated[str | None, Option("--name", "--rename", help="A new name.")] = None,
    member_id: Annotated[
        str | None, Option(metavar="ID", help="Their number in your own records, or 'none'.")
    ] = None,
    enabled: Annotated[
        bool | None, Option("--enable/--disable", help="Let them in again, or keep them out.")
    ] = None,
    badge: Annotated[Badges, Option(metavar="ID", help="Add a badge. May be repeated.")] = None,
    remove_badge: Annotated[Badges, Option(metavar="ID", help="Take a badge away.")] = None,
    no_badges: Annotated[bool, Option("--no-badges", help="Take all their badges away.")] = False,
    start: Annotated[
        str | None, Option(metavar="DATE", help="First day, or '2027-03-05 18:00', or 'none'.")
    ] = None,
    end: Annotated[
        str | None, Option(metavar="DATE", help="Last day, or '2027-03-07 11:00', or 'none'.")
    ] = None,
    hours: Annotated[
        str | None, Option(help="Such as 'mon-fri 08:00-18:00; sat 22:00-02:00', or 'always'.")
    ] = None,
    doors: Annotated[
        list[str] | None, Option(metavar="ID,ID", help="The only doors that they may use.")
    ] = None,
    all_doors: Annotated[bool, Option("--all-doors", help="Let them use every door.")] = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Change a person's name, badges, dates, hours or doors, or disable them."""
    if doors and all_doors:
        raise EdgefaceError("Choose --doors or --all-doors, not both.")
    for text, flag, lifted in [
        (start, "--start", "--start none"),
        (end, "--end", "--end none"),
        (hours, "--hours", "--hours always"),
        *((door, "--doors", "--all-doors") for door in doors or ()),
    ]:
        if text is not None and not text.strip():  # as from a script's unset variable
            raise EdgefaceError(f"{flag} is empty. To lift that limit, give {lifted}.")
    given = {
        "name": rename,
        "member_id": "" if member_id == "none" else member_id,
        "enabled": enabled,
        "start": start,
        "end": end,
        "hours": hours,
        "doors": "all" if all_doors else ",".join(doors) if doors else None,
    }
    changes = cast(Changes, {key: value for key, value in given.items() if value is not None})
    if not (changes or badge or remove_badge or no_badges):
        raise EdgefaceError("Say what to change. `edgeface gallery set --help` lists the choices.")

    def plan(person: Person) -> Person:
        kept = [] if no_badges else _badges_without(person, _listed(remove_badge, person))
        return changed(person, changes | {"badges": kept + _listed(badge, person)})

    gallery = _open(config, state_dir)
    gallery.require_editable()
    before, after = gallery.revise(gallery.get(name).id, plan)
    print(describe_change(before, after), flush=True)
    _confirm_at_doors(gallery, [(before, after)])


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

    The columns are name, member id, badges, enabled, start, end, hours and doors.
    Only name is needed.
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
    _confirm_at_doors(gallery, [] if dry_run else edits)


@app.command()
def remove(name: Name, yes: Yes = False, state_dir: StateDir = None, config: Config = None) -> None:
    """Erase a person and their faces for good."""
    gallery = _open(config, state_dir)
    gallery.require_editable()
    person = gallery.get(name)
    _confirm(f"Erase {person.name} for good?", yes)
    print(f"Erased {gallery.remove_by_id(person.id).name}.", flush=True)
    _confirm_at_doors(gallery, [(person, None)])


@app.command("drop-face")
def drop_face(
    face_id: Annotated[str, Argument(metavar="ID", help="From `edgeface gallery show NAME`.")],
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Erase one of a person's faces, or one learned vector."""
    gallery = _open(config, state_dir)
    before, after = gallery.remove_face(face_id)
    print(f"Dropped face {face_id}. {after.name} has {_count(after.faces, 'face')}.", flush=True)
    _confirm_at_doors(gallery, [(before, after)])


@app.command("drop-learned")
def drop_learned(name: Name, state_dir: StateDir = None, config: Config = None) -> None:
    """Erase the vectors that this door has learned of a person."""
    gallery = _open(config, state_dir)
    person = gallery.get(name)
    print(
        f"Dropped {_count(gallery.forget_learned(person.id), 'learned vector')} of {person.name}."
    )


@app.command()
def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="Where to write it, or - for stdout.")],
    with_log: Annotated[bool, Option("--with-log", help="Include past decisions.")] = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Copy the gallery to one owner-only file. The daemon may keep running."""
    from edgeface.gallery.backup import stream_backup, write_backup

    _clean_up_on_signals()
    gallery = _open(config, state_dir)
    if file != _STANDARD_STREAM:
        print(f"Backed up {_count(write_backup(gallery, file, with_log), 'person')} to {file}.")
        return
    if sys.stdout.isatty():
        raise EdgefaceError("A backup is not text. Pipe it to a program, or name a file.")
    if not gallery.history(limit=1):
        raise EdgefaceError(f"Nobody was ever enrolled in {gallery.state_dir}. Check the folder.")
    try:
        people = stream_backup(gallery, sys.stdout.buffer, with_log)
    except OSError as error:
        raise EdgefaceError(f"The backup is not complete: {error.strerror}.") from error
    _say(f"Backed up {_count(people, 'person')}.")


@app.command()
def restore(
    file: Annotated[
        Path, Argument(metavar="FILE", help="From `edgeface gallery backup`, or - for stdin.")
    ],
    bring_back_erased: Annotated[
        bool, Option("--bring-back-erased", help="Also people and faces erased since the backup.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Replace the gallery with a backup, after saying whom that affects."""
    from edgeface.gallery import restoring
    from edgeface.gallery.backup import open_backup, receive_backup
    from edgeface.gallery.store import Gallery
    from edgeface.settings import load_settings

    _clean_up_on_signals()
    settings, piped = load_settings(config, state_dir=state_dir), file == _STANDARD_STREAM
    if piped and sys.stdin.isatty():
        raise EdgefaceError("Pipe a backup into this command, or name a file.")
    gallery = Gallery(settings.state_dir, "command")
    gallery.require_editable()
    since = gallery.revision()
    with (
        receive_backup(sys.stdin.buffer, gallery.state_dir) if piped else open_backup(file) as saved
    ):
        plan = restoring.plan_restore(gallery, saved, bring_back_erased, since)
        print(_describe_restore(plan), flush=True)
        if dry_run:
            _say("That was a dry run: nothing was restored.")
            return
        _confirm("Restore?", yes)
        restored = restoring.restore(gallery, saved, plan, settings)
    for person in restored.changed_meanwhile:
        _say(f"{person.name} was changed during the restore, and was left so.")
    for person in gallery.people({face.person_id for face in restored.damaged}):
        _say(f"A face of {person.name} is damaged in the backup. Enrol its photo again.")
    _say("Restored." if piped else f"Restored {file}.")
    _confirm_at_doors(gallery, [(now, None) for now in (*plan.dropped, *dict(plan.reverted))])


def _open(config: Path | None, state_dir: Path | None) -> "Gallery":
    from edgeface.gallery.store import Gallery
    from edgeface.settings import load_settings

    return Gallery(load_settings(config, state_dir=state_dir).state_dir, "command")


def _describe_restore(plan: "RestorePlan") -> str:
    lines = [
        *(f"Bring back {person.name}" for person in plan.brought_back),
        *(f"Drop {person.name}" for person in plan.dropped),
        *(
            f"Revert {describe_change(now, then) if now != then else f'{now.name}: other faces'}"
            for now, then in plan.reverted
        ),
        *(f"Leave {person.name} erased" for person in plan.left_erased),
    ]
    if plan.left_erased:
        lines.append("To bring erased people back, add --bring-back-erased.")
    return "\n".join(lines) or "The backup holds the same people as the gallery."


def _print_history(changes: list["Change"], names: dict[str, str]) -> None:
    print_table(
        ("time", "person", "change", "from", "detail"),
        (
            [
                format_time(change.time),
                names.get(change.person_id, f"(erased {change.person_id})"),
                change.kind,
                change.origin,
                change.detail,
            ]
            for change in changes
        ),
    )


def _confirm_at_doors(
    gallery: "Gallery", edits: Iterable[tuple[Person | None, Person | None]]
) -> None:
    """In a site, say which doors do not yet know that access was taken away."""
    if gallery.site_state() and any(takes_access_away(*edit) for edit in edits):
        from edgeface.site.status import confirmation

        if text := confirmation(gallery):
            print(text)


def _clean_up_on_signals() -> None:
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` ignores one
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _count(number: int, thing: str) -> str:
    return f"{number} {thing if number == 1 else 'people' if thing == 'person' else f'{thing}s'}"


def _listed(flags: Badges, person: Person) -> list[str]:
    return [badge for flag in flags or [] for badge in split_badges(flag, person) or [flag]]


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
