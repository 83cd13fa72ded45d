"""A Debian 13 guest under qemu, with real systemd, a real kernel and no network."""

import json
import re
import select
import shutil
import subprocess
from pathlib import Path

from tests.deploy.debian import CACHE, INSIDE, TOOLS, bootstrap, download_wheels, fetch, run

SUITE = "trixie"
PARTS = Path(__file__).with_name("guest")
PACKAGES = (
    "systemd-sysv udev dbus kmod linux-image-amd64 initramfs-tools v4l-utils python3-libcamera "
    "libcamera-ipa strace procps python3-numpy python3-venv python3-prctl tzdata"
)
# Raspberry Pi OS has picamera2 in apt. This version suits Debian's libcamera.
PICAMERA2 = "picamera2==0.3.25 v4l2-python3"
SITE_PACKAGES = "/usr/local/lib/python3.13/dist-packages"
AGENT = """[Service]
ExecStart=sh -c 'exec python3 -I /usr/local/lib/agent.py <>/dev/virtio-ports/agent >&0'
Restart=on-failure
"""
# It hears what Home Assistant would.
LISTENER = """[Unit]
After=mosquitto.service
StartLimitIntervalSec=0
[Service]
ExecStart=sh -c 'exec mosquitto_sub -h 127.0.0.1 -v -t "edgeface/#" -u homeassistant \\
    -P "$(cat /etc/mosquitto/edgeface-passwords/homeassistant)" >>/run/heard'
Restart=always
"""
# The first is Raspberry Pi OS's name for the heap. The second is what a USB camera gets.
UDEV = (
    'SUBSYSTEM=="dma_heap", KERNEL=="system", GROUP="video", MODE="0660", '
    'SYMLINK+="dma_heap/vidbuf_cached"\n'
    'KERNEL=="video0", MODE="0600", SYMLINK+="v4l/by-id/usb-vivid-video-index0"\n'
)


def base_system():
    """All that does not depend on the project's code. It is built once, and kept."""
    base = CACHE / "guest"
    record, contents = base / "built", f"{PACKAGES} {PICAMERA2}"
    if not record.exists() or record.read_text() != contents:
        shutil.rmtree(base, ignore_errors=True)
        run("cp", "--archive", bootstrap(CACHE / SUITE, SUITE, f"--include={TOOLS}"), base)
        (base / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (base / "usr/sbin/policy-rc.d").chmod(0o755)
        apt = ("chroot", base, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq")
        run(*apt, "update")
        run(*apt, "install", "--no-install-recommends", *PACKAGES.split())
        add_picamera2(base)
        record.write_text(contents)
    fetch(base, SUITE)
    return base


def add_picamera2(base):
    download_wheels(base / "picamera2", SUITE, "--no-deps", *PICAMERA2.split())
    for wheel in (base / "picamera2").iterdir():
        shutil.unpack_archive(wheel, f"{base}{SITE_PACKAGES}", "zip")
    package = Path(f"{base}{SITE_PACKAGES}/picamera2/__init__.py")
    package.write_text(f"import virtual_camera\n{package.read_text()}")
    run("chroot", base, "python3", "-m", "compileall", "-q", SITE_PACKAGES)


def write_disk(system, folder):
    """Make a prepared root bootable, as `folder`'s disk, kernel and initrd."""
    system.write("/etc/systemd/system/agent.service", AGENT)
    system.write("/etc/systemd/system/listener.service", LISTENER)
    system.write("/etc/udev/rules.d/70-guest.rules", UDEV)
    system.write("/etc/hostname", "raspberrypi\n")
    system.write("/usr/local/bin/webcam", (PARTS / "webcam").read_text())
    shutil.copy(PARTS / "agent.py", system.path("/usr/local/lib"))
    shutil.copy(PARTS / "virtual_camera.py", system.path(SITE_PACKAGES))
    system.run("systemctl add-wants multi-user.target agent listener")
    system.run("chmod -x /etc/*/*/{agent,listener,70-}*")
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(system.path(name), folder)
    run("mke2fs", "-q", "-t", "ext4", "-d", system.root, folder / "disk", "6G")


def has_kvm():
    """Some hosts offer /dev/kvm without the hardware for it, and no kernel boots there."""
    return re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())


class Guest:
    def __init__(self, folder):
        self._folder = folder
        self._qemu = None

    def boot(self):
        accelerators = "-accel kvm -accel tcg" if has_kvm() else "-accel tcg"
        machine = (
            f"qemu-system-x86_64 {accelerators} -cpu max -smp 2 -m 2048 -nic none "
            "-nodefaults -display none -no-reboot -kernel vmlinuz -initrd initrd.img "
            "-drive file=disk,format=raw,if=virtio -serial file:console.log -device virtio-rng "
            "-device virtio-serial -chardev stdio,id=agent "
            "-device virtserialport,chardev=agent,name=agent"
        )
        self._qemu = subprocess.Popen(
            [*machine.split(), "-append", "root=/dev/vda rw console=ttyS0 mitigations=off"],
            cwd=self._folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._answer(600) == "ready"

    def cut_power(self):
        with self._qemu as qemu:
            qemu.kill()

    def reboot(self):
        self.run("systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
        with self._qemu as qemu:
            qemu.wait(300)
        self.boot()

    def attempt(self, script, user="root", input=""):
        """The script's status, and everything that it printed."""
        become = ["setpriv", "--reuid", user, "--regid", user, "--init-groups", "env"]
        variables = [f"{name}={value}" for name, value in INSIDE.items()]
        command = [*become, *variables, "bash", "-c", f"cd ~{user}; HOME=$PWD; {script}"]
        print(json.dumps([command, input]), file=self._qemu.stdin, flush=True)
        return self._answer(1500)

    def run(self, script, user="root", status=0, input=""):
        ended, said = self.attempt(script, user, input)
        print(f"$ {script}\n{said[-3000:]}")
        assert ended == status, said[-3000:]
        return said

    def _answer(self, timeout):
        ready, _, _ = select.select([self._qemu.stdout], [], [], timeout)
        line = ready and self._qemu.stdout.readline()
        assert line, (self._folder / "console.log").read_text(errors="replace")[-3000:]
        return json.loads(line)
