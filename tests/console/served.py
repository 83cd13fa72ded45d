"""The real server and gallery in this process, with a camera that the test sets."""

import re
import socket

import requests

from edgeface.console.passwords import hash_password
from edgeface.console.server import Server
from edgeface.console.setup import Setup
from edgeface.console.wiring import View, Wiring
from edgeface.doctor.finding import Finding
from edgeface.gallery.log import DecisionLog

PASSWORD = "correct horse"
HASH = hash_password(PASSWORD)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Visitor(requests.Session):
    def __init__(self, url, verify=True):
        super().__init__()
        self.url, self.verify, self.trust_env, self.token = url.rstrip("/"), verify, False, ""

    def request(self, method, path, **options):
        options = {"timeout": 120} | options | {"allow_redirects": False}
        return super().request(method, self.url + path, **options)

    def try_password(self, password):
        return self.post("/sign-in", data={"password": password})

    def sign_in(self, password=PASSWORD):
        assert self.try_password(password).status_code == 303
        self.token = re.search('name="token" value="(.*?)"', self.get("/").text)[1]
        return self

    def submit(self, path, files=None, headers=None, **fields):
        return self.post(path, data={"token": self.token} | fields, files=files, headers=headers)

    def upload(self, name, *photos, **fields):
        files = [("photos", (photo.name, photo.read_bytes())) for photo in photos]
        return self.submit("/enrol/photos", files, name=name, **fields)

    @property
    def cookie(self):
        return "; ".join(f"{name}={value}" for name, value in self.cookies.items())


class Served:
    def __init__(self, recognizer, **options):
        options = {"host": "127.0.0.1", "port": free_port(), "password_hash": HASH} | options
        self.setup = Setup(**options)
        self.view = View()
        self.frames = []
        self.bugs = []
        self.log = DecisionLog(recognizer.settings.state_dir)
        self.wiring = Wiring(
            "door",
            recognizer,
            self.log,
            lambda: self.view,
            lambda seconds: iter(self.frames),
            lambda: [Finding("camera", "problem", "It is <dark>.", "Add light.")],
            self.bugs.append,
        )
        self._server = Server(self.setup, self.wiring)
        scheme = "https" if self.setup.certificate else "http"
        self.url = f"{scheme}://127.0.0.1:{self.setup.port}"

    def close(self):
        self._server.close()
        assert not self.bugs
