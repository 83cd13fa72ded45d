"""A throwaway MQTT broker on loopback, for machines that have none."""

import asyncio
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from edgeface.errors import EdgefaceError, needs_extra

HOST = "127.0.0.1"


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Run a broker on a free port, and give its URL. It speaks only MQTT 3.1.1."""
    port = free_port()
    with start_broker(port) as process:
        try:
            yield f"mqtt://{HOST}:{port}"
        finally:
            process.kill()


def start_broker(port: int) -> subprocess.Popen[bytes]:
    with needs_extra("demo"):
        import_module("amqtt")
    process = subprocess.Popen(
        [sys.executable, "-m", __name__, str(port)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    wait_for_port(port, process)
    return process


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def wait_for_port(port: int, process: subprocess.Popen[bytes], timeout: float = 60) -> None:
    deadline = time.monotonic() + timeout
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.02)
    process.kill()
    process.wait()
    raise EdgefaceError(f"Nothing came up on port {port}. To see why, run: {process.args!r}")


async def _serve(port: int) -> None:
    from amqtt.broker import Broker

    anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    listener = {"type": "tcp", "bind": f"{HOST}:{port}"}
    await Broker({"listeners": {"default": listener}, "plugins": anyone}).start()
    await asyncio.to_thread(sys.stdin.read)  # returns when the parent is gone, however it went


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
