"""Running the web console, as a process of its own, while `edgeface console` has it turned on.

The settings go down the process's standard input, and it ends when that pipe closes, however the
daemon ended. Twice a second it writes its problem, or null, to standard output as a line of JSON.
"""

import fcntl
import json
import os
import pickle
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO

from edgeface.console import SETUP_FILE
from edgeface.errors import EdgefaceError
from edgeface.faults import FaultState
from edgeface.mqtt.options import MqttOptions
from edgeface.settings import PREFIX, Settings

EVERY_S = 0.5
RETRY_S = 5
HUNG_AFTER_S = 120
_WITHHELD = {*MqttOptions.model_fields, "source"}  # these may hold passwords
_SERVICE_VARIABLES = (PREFIX, "CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_")


class ConsoleSupervisor:
    """Whatever goes wrong with the console shows in `problem`, and the door carries on."""

    def __init__(self, settings: Settings, device: str) -> None:
        defaults = {name: value for name, value in Settings.model_construct() if name in _WITHHELD}
        self.settings = settings.model_copy(update=defaults | {"device": device})
        self._fault = FaultState("Running the console")
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="console", daemon=True)

    @property
    def problem(self) -> str | None:
        return self._fault.problem

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(5)

    def _supervise(self) -> None:
        while not self._stopping.is_set():
            try:
                if self._is_wanted():
                    self._run_unless_another_does()
                self._fault.clear()
                self._stopping.wait(EVERY_S)
            except Exception as error:
                self._fault.note(error)
                self._stopping.wait(RETRY_S)

    def _is_wanted(self) -> bool:
        try:
            setup = json.loads((self.settings.state_dir / SETUP_FILE).read_bytes())
            return setup.get("device") in (None, self.settings.device)
        except FileNotFoundError:
            return False
        except (ValueError, AttributeError):
            return True  # the console says what is wrong with its file

    def _run_unless_another_does(self) -> None:
        """Of the daemons that share a state folder, the first serves."""
        with (self.settings.state_dir / SETUP_FILE).with_suffix(".lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            self._run()

    def _run(self) -> None:
        command = [sys.executable, "-I" if sys.flags.isolated else "-P", "-m", "edgeface.console"]
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_SERVICE_VARIABLES)}
        pipe = subprocess.PIPE
        with subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, env=variables) as process:
            assert process.stdin and process.stdout
            try:
                with suppress(BrokenPipeError):
                    process.stdin.write(pickle.dumps(self.settings))
                if self._listen(process.stdout) and (status := process.wait(RETRY_S)):
                    how = f"signal {-status}" if status < 0 else f"status {status}"
                    raise EdgefaceError(f"The console ended with {how}, and is starting again.")
            finally:
                process.kill()  # it holds nothing that a power cut would not also have to spare

    def _listen(self, reports: IO[bytes]) -> bool:
        """Until the console is no longer wanted, or (True) it ends by itself."""
        heard = time.monotonic()
        while not self._stopping.is_set() and self._is_wanted():
            if select.select([reports], [], [], EVERY_S)[0]:
                if not (line := reports.readline()):
                    return True
                heard = time.monotonic()
                if problem := json.loads(line):
                    self._fault.note(EdgefaceError(f"The console is not running. {problem}"))
                else:
                    self._fault.clear()
            elif time.monotonic() - heard > HUNG_AFTER_S:
                raise EdgefaceError("The console stopped answering, and is starting again.")
        return False
