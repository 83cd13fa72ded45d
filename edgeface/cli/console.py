"""`edgeface console`: turn the daemon's web console on and off."""

import errno
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from edgeface.cli.flags import Config, StateDir
from edgeface.console import SETUP_FILE
from edgeface.errors import EdgefaceError, needs_extra

if TYPE_CHECKING:
    from edgeface.console.setup import Setup

LISTEN = "127.0.0.1:8480"

app = typer.Typer(no_args_is_help=True, help="Turn the web console on or off.")


@app.command()
def enable(
    listen: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help=f"At first {LISTEN}. For a phone, use 0.0.0.0:8480."),
    ] = None,
    password_stdin: Annotated[
        bool, Option("--password-stdin", help="Read the password from standard input.")
    ] = False,
    certificate: Annotated[
        Path | None, Option("--certificate", "--cert", metavar="FILE", help="For TLS, in PEM.")
    ] = None,
    key: Annotated[
        Path | None, Option(metavar="FILE", help="Its key, if that is not in the same file.")
    ] = None,
    tls: Annotated[
        bool | None,
        Option("--tls/--no-tls", help="Off loopback, a new console makes its own certificate."),
    ] = None,
    host_name: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another name that the device goes by. May be repeated."),
    ] = None,
    device: Annotated[
        str | None, Option(metavar="ID", help="Which door serves it, if several share a gallery.")
    ] = None,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Set a password, turn the console on and print its address.

    Run again, it replaces the password, signs everyone out, and keeps each option that is left out.
    """
    from edgeface.console import hosts
    from edgeface.console.certificate import OWN_FILE, renew_own_certificate
    from edgeface.console.setup import Setup, hash_password, parse_listen, read_setup, write_setup
    from edgeface.files import make_state_dir
    from edgeface.settings import load_settings

    with needs_extra("console"):
        import jinja2  # noqa: F401  (the console's process will need both)
        import tornado  # noqa: F401

    if key and not certificate:
        raise EdgefaceError("--key needs --certificate.")
    if certificate and tls is False:
        raise EdgefaceError("Give --certificate or --no-tls, not both.")
    folder = load_settings(config, state_dir=state_dir, device=device).state_dir
    own, old = folder.absolute() / OWN_FILE, None
    with suppress(EdgefaceError):  # a damaged file is replaced
        old = read_setup(folder)
    host, port = (old.host, old.port) if old and not listen else parse_listen(listen or LISTEN)
    if certificate:
        certificate, key = certificate.absolute(), key and key.absolute()
    elif old and tls is None and (host == old.host or old.certificate not in (None, own)):
        certificate, key = old.certificate, old.key
    elif tls or (tls is None and not hosts.is_loopback(host)):
        certificate = own
    names = tuple(map(hosts.host_name, host_name or []))
    setup = Setup.model_construct(
        host=host,
        port=port,
        host_names=names or (old.host_names if old else ()),
        certificate=certificate,
        key=key,
        device=device or (old.device if old else None),
    )
    if certificate != own:
        setup.tls()
    _try_address(setup, was_on=old is not None)
    setup = Setup(**dict(setup), password_hash=hash_password(_ask_password(password_stdin)))
    make_state_dir(folder)
    fingerprint = renew_own_certificate(folder, setup)
    write_setup(folder, setup)
    print(setup.address, flush=True)
    _advise(setup, fingerprint)


@app.command()
def disable(state_dir: StateDir = None, config: Config = None) -> None:
    """Turn the console off, forget its password and sign everyone out."""
    from edgeface.settings import load_settings

    folder = load_settings(config, state_dir=state_dir).state_dir
    try:
        (folder / SETUP_FILE).unlink()
    except FileNotFoundError:
        print(f"The console was not on in {folder}.")
    else:
        print("The console is off.")


def _ask_password(from_stdin: bool) -> str:
    if from_stdin and sys.stdin:
        return sys.stdin.buffer.readline(4096).decode(errors="surrogateescape").rstrip("\r\n")
    if sys.stdin and sys.stdin.isatty():
        return typer.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    raise EdgefaceError("Run this in a terminal, or pipe a password in with --password-stdin.")


def _try_address(setup: "Setup", was_on: bool) -> None:
    """Only a warning, since the daemon keeps trying and the network may not be up yet."""
    family = socket.AF_INET6 if ":" in setup.host else socket.AF_INET
    try:
        socket.create_server((setup.host, setup.port), family=family).close()
    except OSError as error:
        if not (was_on and error.errno == errno.EADDRINUSE):  # by the console itself, most likely
            _say(f"Warning: the console cannot listen there at the moment: {error.strerror}.")


def _advise(setup: "Setup", fingerprint: str | None) -> None:
    from edgeface.console.hosts import is_everywhere, is_loopback

    _say("The daemon serves it whenever it runs, and needs no restart.")
    for file in (setup.certificate, setup.key):
        if file and not os.access(file, os.R_OK):  # under sudo, this command can read more
            _say(f"Warning: the daemon's user cannot read {file}, so the console stays off.")
    if fingerprint:
        _say("The certificate is its own, so a browser warns the first time. Go on if it shows")
        _say(f"this SHA-256 fingerprint: {fingerprint}")
    if is_loopback(setup.host):
        _say(f"Only this device can reach it. For a phone, use --listen 0.0.0.0:{setup.port}.")
        return
    if is_everywhere(setup.host):
        _say("The device's IP address works in place of the name.")
    if not setup.certificate:
        _say("Others on the network can read the password and the video. Add --tls.")


def _say(message: str) -> None:
    print(message, file=sys.stderr)
