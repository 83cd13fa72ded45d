"""Write a door's config, or change single settings in it and keep the rest. For install.sh.

configure.py FILE, with NAME=VALUE pairs on standard input, each ended by a NUL.
"""

import json
import re
import sys
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

from edgeface.cli.reference import commented_config
from edgeface.errors import EdgefaceError
from edgeface.files import replacing
from edgeface.settings import load_settings

FOLDERS = {
    "state_dir": "/var/lib/edgeface",
    "cache_dir": "/var/cache/edgeface",
    "weights_dir": "/opt/edgeface/current/weights",
}


def configure(file: Path, given: dict[str, str]) -> None:
    """A password in the broker's URL moves to the file beside the config."""
    load_settings(None, **given)
    url = urlsplit(given.get("broker", ""))
    if "@" in url.netloc:
        given = given | {"broker": url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()}
    if url.username:
        given.setdefault("mqtt_username", unquote(url.username))
    if file.exists():
        load_settings(file)
        text = file.read_text("utf-8-sig")
    else:
        text = commented_config(FOLDERS | {"device": file.stem})
    for name, value in given.items():
        text = with_setting(text, name, value)
    if not tomllib.loads(text).items() >= given.items():
        raise EdgefaceError(f"Cannot change {', '.join(given)} in {file}. Edit it yourself.")
    if url.password:
        _write(file.with_suffix(".password"), unquote(url.password) + "\n", 0o600)
    _write(file, text, 0o640)


def with_setting(text: str, name: str, value: str) -> str:
    """Replace the setting's line, or else its commented default, or else add a line."""
    line = f"{name} = {json.dumps(value, ensure_ascii=False)}"
    for start in ("[ \t]*", "# "):
        if found := re.search(rf"^{start}{name}[ \t]*=.*$", text, re.MULTILINE):
            return text[: found.start()] + line + text[found.end() :]
    return f"{text}\n{line}\n"


def _write(file: Path, text: str, mode: int) -> None:
    with replacing(file, mode) as draft:
        draft.write_text(text, "utf-8")


if __name__ == "__main__":
    try:
        pairs = filter(None, sys.stdin.read().split("\0"))
        configure(Path(sys.argv[1]), dict(pair.split("=", 1) for pair in pairs))
    except (EdgefaceError, tomllib.TOMLDecodeError) as error:
        sys.exit(str(error))
