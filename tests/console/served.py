"""The real server, gallery and socket in this process, with a camera that the test sets."""

import html
import re
import secrets
import socket
import time
from datetime import UTC, datetime
from unittest.mock import patch

import cv2
import numpy as np
import requests

from edgeface import __version__
from edgeface.camera.frame import Frame
from edgeface.camera.socket import FrameServer, socket_path
from edgeface.console.server import Server
from edgeface.console.setup import Setup, hash_password
from edgeface.decision.records import Decision, Reason, Scene, VisitReport
from edgeface.files import make_state_dir
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.visits import VisitLog
from edgeface.recognizer.crops import cut_out
from edgeface.settings import load_settings
from tests.daemon.stage import framed

PASSWORD = "correct horse"
with patch("edgeface.console.setup.ROUNDS", 1000):  # so that signing in is quick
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

    def upload(self, *photos, **fields):
        files = [("photos", (photo.name, photo.read_bytes())) for photo in photos]
        return self.submit("/enrol/photos", files, **fields)

    def follow(self, answer):
        assert answer.status_code == 303, answer.text
        return self.get(answer.headers["Location"])

    def press(self, page, label):
        """The first button with this label, on a page that has one form."""
        value = re.search(f'name="action" value="([^"]*)"[^>]*>{label}<', page.text)[1]
        return self.follow(self.submit(page.request.path_url, action=html.unescape(value)))

    def opened(self, person):
        """The hidden fields of a person's page as it is now."""
        hidden = re.findall(
            'name="(seen_.*?)" value="(.*?)"', self.get(f"/people/{person.id}").text
        )
        return {name: html.unescape(value) for name, value in hidden}

    @property
    def cookie(self):
        return "; ".join(f"{name}={value}" for name, value in self.cookies.items())


def words(answer):
    """A page's text, as a reader sees it."""
    text = re.sub("<style>.*</style>|<[^>]*>", "", answer.text, flags=re.DOTALL)
    return " ".join(html.unescape(text).split())


def decision(reason, **fields):
    now, outcome = datetime.now(UTC), "accept" if reason is Reason.MATCH else "reject"
    usual = {"id": secrets.token_hex(8), "time": now, "expires": now, "device": "door"}
    usual |= {"source": "live", "mode": "verify", "score": 1.5, "threshold": 0.25}
    return Decision(decision=outcome, reason=reason, **usual | fields)


class Served:
    def __init__(self, settings=None, **options):
        options = {"host": "127.0.0.1", "port": free_port(), "password_hash": HASH} | options
        self.setup = Setup(**options)
        self.settings = settings = settings or load_settings(device="door")
        self.faces, self.badges, self.frozen = (), {}, None
        self.health = {"problems": {}, "camera": "ok", "fps": 10, "uptime_s": 5, "site": None}
        self.health["versions"] = {"edgeface": __version__}
        self.log = DecisionLog(settings.state_dir, settings)
        self.visits = VisitLog(settings.state_dir, settings)
        self.show()
        self.server = Server(self.setup, settings)
        make_state_dir(settings.state_dir)
        self.daemon = FrameServer(
            socket_path(settings.state_dir, "door"),
            self.frame,
            lambda: self.health,
            lambda: (frame := self.frame(), Scene(frame.captured, self.faces)),
            self.badges.get,
        )
        self.daemon.start()
        scheme = "https" if self.setup.certificate else "http"
        self.url = f"{scheme}://127.0.0.1:{self.setup.port}"

    def show(self, *photos):
        self.picture = framed(*photos, size=(320, 240))

    def frame(self):
        noise = np.random.default_rng().integers(0, 4, self.picture.shape, np.uint8)
        return self.frozen or Frame(cv2.add(self.picture, noise), time.monotonic())

    def visit(self, extractor, photo, person=None, reason=Reason.NO_MATCH):
        """Record one as the daemon does, and give its id."""
        seen = extractor.sight(
            photo if isinstance(photo, np.ndarray) else framed(photo, size=(320, 240))
        )
        report = VisitReport(
            visit=secrets.token_hex(8),
            outcome="known" if person else "stranger",
            person_id=person and person.id,
            reason=reason,
            time=datetime.now(UTC),
        )
        crop = cut_out(seen.image, seen.face, seen.detector)
        vector = extractor.vector(seen.image, seen.face).tobytes()
        self.visits.record(report, "door", crop, vector, extractor.key)
        return report.visit

    def close(self):
        self.server.close()
        self.daemon.stop()
        assert not self.server.fault.problem
