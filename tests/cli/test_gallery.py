import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edgeface.gallery.store import Gallery
from tests.gallery.samples import all_bytes, enrol


@pytest.fixture
def gallery(state_dir):
    gallery = Gallery(state_dir)
    enrol(gallery, "Ada")
    enrol(gallery, "[red]李雷")
    return gallery


def names(gallery):
    return [person.name for person in gallery.roster()]


def test_an_empty_gallery_is_an_empty_array(cli):
    assert json.loads(cli("gallery", "list", "--json").stdout) == []
    assert "edgeface enroll" in cli("gallery", "list").stderr


def test_names_are_printed_as_they_are_in_any_locale(cli, gallery):
    result = cli("gallery", "list", env={"PYTHONIOENCODING": "ascii"})
    assert result.stdout.splitlines() == [
        "name       faces  enabled",
        "[red]李雷  2      yes",
        "Ada        2      yes",
    ]


def test_set_changes_only_what_it_is_given(cli, gallery):
    ada = gallery.update("Ada", badges=["1", "2"])
    flags = ["--name", "Zoë", "--badge", "007", "--remove-badge", "1", "--end", "2027-03-31"]
    assert cli("gallery", "set", "ADA", *flags, "--disable", "--hours", "22-6").returncode == 0
    assert cli("gallery", "set", "zoë", "--end", "none").stdout == "Zoë: end 2027-03-31 -> none\n"
    assert json.loads(cli("gallery", "list", "--json").stdout)[1] == {
        "name": "Zoë",
        "id": ada.id,
        "faces": 2,
        "enabled": False,
        "badges": ["007", "2"],
        "start": None,
        "end": None,
        "hours": "daily 22:00-06:00",
        "doors": [],
        "member_id": None,
    }


@pytest.mark.parametrize(
    "arguments",
    [
        "set Ada",
        "set Ada --remove-badge 9",
        "remove Eve",
        "set Ada --doors=",
        "set Ada --end=",
        "drop-face 12",
    ],
)
def test_a_mistake_exits_2_and_changes_nothing(cli, gallery, state_dir, arguments):
    before, result = all_bytes(state_dir), cli("gallery", *arguments.split())
    assert (result.returncode, result.stdout, all_bytes(state_dir)) == (2, "", before)


def test_an_import_is_all_or_nothing_and_can_be_rehearsed(cli, gallery, state_dir, tmp_path):
    file, before = tmp_path / "people.csv", all_bytes(state_dir)
    file.write_text("name,badge\nAda,1\nBob,1\n")
    assert "cannot belong to both" in cli("gallery", "import", file).stderr
    file.write_text("name,badge,team\nAda,1,x\nBob,2,y\n")
    rehearsal = cli("gallery", "import", file, "--sync", "--dry-run")
    assert rehearsal.stdout == "Ada: badges 1\nBob: added, badges 2\n[red]李雷: disabled\n"
    assert "'team'" in rehearsal.stderr
    assert all_bytes(state_dir) == before
    assert cli("gallery", "import", file, "--sync").stdout == rehearsal.stdout
    assert [person.access.enabled for person in gallery.roster()] == [False, True, True]
    file.write_text("name,badge\nAda,2\nBob,1\n")
    cli("gallery", "import", file)
    assert gallery.roster().by_badge("2").name == "Ada"


def test_remove_backup_and_restore(cli, gallery, tmp_path):
    assert cli("gallery", "backup", tmp_path / "backup").returncode == 0
    assert cli("gallery", "remove", "ada").stdout == "Erased Ada.\n"
    enrol(gallery, "Bob")
    rehearsal = cli("gallery", "restore", tmp_path / "backup", "--dry-run")
    assert (
        rehearsal.stdout
        == "Drop Bob\nLeave Ada erased\nTo bring erased people back, add --bring-back-erased.\n"
    )
    assert "Bob" in names(gallery)
    assert cli("gallery", "restore", tmp_path / "backup").stdout == rehearsal.stdout
    assert names(gallery) == ["[red]李雷"]
    cli("gallery", "restore", tmp_path / "backup", "--bring-back-erased")
    assert names(gallery) == ["[red]李雷", "Ada"]


def test_a_terminal_is_asked_before_an_erasure(gallery):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\n")
    command = [sys.executable, "-m", "edgeface", "gallery", "remove", "Ada"]
    result = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "Erase Ada for good?" in result.stderr
    assert "Ada" in names(gallery)


def test_doors_times_and_a_member_id(cli, gallery):
    flags = ["--doors", "front,back", "--end", "2027-03-07 11:00", "--member-id", "17"]
    assert cli("gallery", "set", "Ada", *flags, "--badge", "01; 02").stdout == (
        "Ada: member id 17, badges 01; 02, end 2027-03-07 11:00, doors back,front\n"
    )
    assert cli("gallery", "set", "Ada", "--all-doors").stdout == "Ada: doors back,front -> all\n"


def test_show_drop_and_history(cli, gallery):
    ada = gallery.get("Ada")
    learned = gallery.learn(ada.id, "model", b"vector")
    shown = json.loads(cli("gallery", "show", "ada", "--json").stdout)
    assert [face["id"] for face in shown["faces"]] == gallery.face_ids(ada.id)
    assert [face["id"] for face in shown["learned"]] == [learned]
    assert f"{learned}  learned" in cli("gallery", "show", "ada").stdout
    assert cli("gallery", "drop-learned", "Ada").stdout == "Dropped 1 learned vector of Ada.\n"
    assert "Ada has 1 face." in cli("gallery", "drop-face", shown["faces"][0]["id"]).stdout
    gallery.remove("Ada")
    history = json.loads(cli("gallery", "history", "--json", "--person", ada.id).stdout)
    assert [(change["kind"], change["person"]) for change in history[-2:]] == [
        ("faces", None),
        ("erased", None),
    ]
    assert f"(erased {ada.id})" in cli("gallery", "history").stdout


def test_the_documented_recipe_with_age(gallery, state_dir, tmp_path):
    page = (Path(__file__).parents[2] / "docs/backup.md").read_text()
    make_key, back_up, restore = (block.split("```")[0] for block in page.split("```bash\n")[1:])
    functions = f'edgeface() {{ "{sys.executable}" -m edgeface "$@"; }}; sudo() {{ "$@"; }}'

    def run(script, **environment):
        command = ["bash", "-c", f"{functions}\n{script}"]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | environment).returncode

    assert run(make_key) == run(back_up) == 0
    encrypted = (tmp_path / "gallery.age").read_bytes()
    assert b'"name"' not in encrypted
    assert run(restore, EDGEFACE_STATE_DIR=str(tmp_path / "new")) == 0
    assert list(Gallery(tmp_path / "new").roster()) == list(gallery.roster())
    (state_dir / "gallery.db").write_bytes(b"damaged")
    assert run(back_up) != 0
    assert (tmp_path / "gallery.age").read_bytes() == encrypted


def test_a_backup_ended_by_sigterm_leaves_no_copy(gallery, tmp_path):
    script = """if True:
        import os, signal
        from edgeface.cli.main import main
        os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
        main()
    """
    command = [sys.executable, "-c", script, "gallery", "backup", tmp_path / "backup"]
    assert subprocess.run(command).returncode == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["state"]
