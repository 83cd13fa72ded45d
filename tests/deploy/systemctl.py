"""Stands in for `systemctl restart` and `stop` inside the test's Debian root.

It starts a unit's real ExecStart with the unit's user, groups, umask, environment and credentials,
and waits for READY=1. It applies none of the sandbox, restarts nothing and has no watchdog.
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

RUN = Path("/run/stand-in")
UNITS = Path("/etc/systemd/system")


def read_unit(name):
    files = [UNITS / "edgeface@.service", *UNITS.glob(f"{name}.service.d/*.conf")]
    text = "\n".join(file.read_text() for file in files)
    text = text.replace("%i", name.partition("@")[2]).replace("%d", f"/run/credentials/{name}")
    unit = defaultdict(list)
    for line in text.splitlines():
        key, _, value = line.partition("=")
        unit[key] += value.split()
    return unit


def as_the_unit_says(name):
    unit = read_unit(name)
    user = pwd.getpwnam(*unit["User"])
    folder = Path("/run/credentials", name)
    folder.mkdir(parents=True, exist_ok=True)
    for credential, source in (entry.split(":") for entry in unit["LoadCredential"]):
        shutil.copyfile(source, folder / credential)
        shutil.chown(folder / credential, user.pw_uid)
        (folder / credential).chmod(0o400)
    environment = {"HOME": user.pw_dir, "PATH": "/usr/bin:/bin"}
    return unit["ExecStart"], {
        "env": environment | dict(pair.split("=", 1) for pair in unit["Environment"]),
        "user": user.pw_uid,
        "group": unit["Group"][0],
        "extra_groups": unit["SupplementaryGroups"],
        "umask": int(unit["UMask"][0], 8),
    }


def as_debian_runs_mosquitto():
    subprocess.run(["install", "-d", "-o", "mosquitto", "/run/mosquitto"], check=True)
    return ["/usr/sbin/mosquitto", "-c", "/etc/mosquitto/mosquitto.conf"], {"env": {}}


def start(name):
    command, how = as_debian_runs_mosquitto() if name == "mosquitto" else as_the_unit_says(name)
    address = f"stand-in-{os.getpid()}"
    how["env"]["NOTIFY_SOCKET"] = f"@{address}"
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel,
        (RUN / f"{name}.log").open("a") as log,
    ):
        channel.bind(f"\0{address}")
        channel.settimeout(0.2)
        quiet = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(command, cwd="/", start_new_session=True, **quiet, **how)
        (RUN / f"{name}.pid").write_text(str(process.pid))
        while process.poll() is None:
            with suppress(TimeoutError):
                if b"READY=1" in channel.recv(256):
                    return
    (RUN / f"{name}.pid").unlink()
    sys.exit(f"{name} exited with {process.returncode}:\n{Path(log.name).read_text()[-2000:]}")


def stop(name):
    with suppress(FileNotFoundError, ProcessLookupError):
        pid = int((RUN / f"{name}.pid").read_text())
        (RUN / f"{name}.pid").unlink()
        os.kill(pid, signal.SIGTERM)
        while Path(f"/proc/{pid}/cmdline").read_text():
            time.sleep(0.05)


if __name__ == "__main__":
    verb, name = sys.argv[1:]
    RUN.mkdir(exist_ok=True)
    stop(name)
    if verb == "restart":
        start(name)
