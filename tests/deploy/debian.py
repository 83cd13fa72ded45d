"""A fresh Debian root with its own mounts, processes and loopback-only network.

Debian's packages and the wheels are fetched first, so that nothing inside can reach anything
outside. Its mounts exist only in its own namespace, and go when that does.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.brokers import wait_until

PROJECT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "edgeface-tests")
VERSIONS = {"bookworm": ("3.11", "1.24.2", "4.10"), "trixie": ("3.13", "2.2.4", "5")}
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
INSIDE = {"PATH": PATH, "HOME": "/root", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/wheels"}
FETCHED = ["python3-numpy", "python3-venv", "tzdata", "mosquitto"]
TOOLS = "ca-certificates,iproute2,mosquitto-clients,openssl,sudo,systemd"
SYSTEMCTL = """#!/bin/sh
case "$*" in
restart*|stop*) exec /usr/bin/python3 /usr/local/lib/systemctl.py "$@" ;;
*daemon-reload*) ;;
*) exec /usr/bin/systemctl --root=/ "$@" ;;
esac
"""


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


def bootstrap(folder, suite, *flags):
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        run("debootstrap", "--variant=minbase", *flags, suite, folder)
        (folder / "done").touch()
    return folder


def download_wheels(folder, suite, *wanted):
    pip = [shutil.which("pip") or f"{sys.prefix}/bin/pip", "download", "-qq", "--dest", folder]
    run(*pip, "--only-binary", ":all:", "--python-version", VERSIONS[suite][0], *wanted)


def fetch(base, suite):
    """The newest numpy and OpenCV are on offer too, so the installer has to keep them out."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["console"], "hatchling"]
    record, contents = base / "fetched", repr(wanted + FETCHED)
    if record.exists() and record.read_text() == contents:
        return
    apt = ("chroot", base, "apt-get", "-qq")
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", *FETCHED)
    _, numpy, opencv = VERSIONS[suite]
    for pins in [], [f"numpy=={numpy}", f"opencv-python-headless=={opencv}.*"]:
        download_wheels(base / "wheels", suite, *wanted, *pins)
    record.write_text(contents)


def clone(system):
    """The user pi, with the project in a home folder that nobody else can read."""
    home = system.path("/home/pi")
    system.run("useradd --create-home pi && chmod 700 /home/pi")
    for folder in ("edgeface", "deploy", "systemd"):
        shutil.copytree(PROJECT / folder, home / "edgeface" / folder)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(PROJECT / file, home / "edgeface")
    return home


class Debian:
    def __init__(self, base, root):
        self.root = root
        run("cp", "--archive", base, root)
        self.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")
        self.write("/etc/hosts", "127.0.0.1 localhost raspberrypi\n")
        self.write("/etc/sudoers.d/pi", 'Defaults env_keep += "PIP_*"\npi ALL=NOPASSWD: ALL\n')
        self.path("/etc/sudoers.d/pi").chmod(0o440)
        boot = (
            "mount -t proc proc /proc && mount -t sysfs -o ro sysfs /sys && "
            "mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts && "
            "hostname raspberrypi && touch /run/booted; while :; do sleep 1000; done"
        )
        namespaces = ["--mount", "--net", "--pid", "--uts", "--ipc", "--fork", "--kill-child"]
        self._holder = subprocess.Popen(
            ["unshare", *namespaces, "chroot", root, "bash", "-c", boot], env=INSIDE
        )
        wait_until(self.path("/run/booted").exists)
        pid = self._holder.pid
        self._first = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()

    def stand_in_for_systemd(self):
        self.write("/usr/local/sbin/systemctl", SYSTEMCTL)
        shutil.copy(Path(__file__).with_name("systemctl.py"), self.path("/usr/local/lib"))
        self.path("/run/systemd/system").mkdir(parents=True, exist_ok=True)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)
        self.path(inside).chmod(0o755)

    def enter(self, *flags):
        return ["nsenter", "--target", self._first, *flags]

    def command(self, script, user="root"):
        enter = self.enter("--mount", "--net", "--pid", "--uts", "--ipc", "--root", "--wd")
        become = ["setpriv", "--reuid", user, "--regid", user, "--init-groups"]
        return [*enter, *become, "bash", "-c", f"cd ~{user} && {script}"]

    def run(self, script, user="root", status=0, input=""):
        """Everything that the script printed."""
        done = subprocess.run(
            self.command(script, user),
            env=INSIDE,
            input=input,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        print(f"$ {script}\n{done.stdout[-3000:]}")
        assert done.returncode == status, done.stdout[-3000:]
        return done.stdout

    def close(self):
        self._holder.kill()
        self._holder.wait()
        wait_until(lambda: not Path(f"/proc/{self._first}/ns/mnt").exists())
        assert str(self.root) not in Path("/proc/mounts").read_text()
        shutil.rmtree(self.root)
