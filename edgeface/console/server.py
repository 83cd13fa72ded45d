"""The HTTP server and its routes.

One event loop does all reading, writing and TLS, and a worker gets a request only once it is
whole. So a stalled client holds a socket and never a thread.
"""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest, parse_cookie
from tornado.iostream import IOStream
from tornado.netutil import bind_sockets
from tornado.web import Application

from edgeface.console import decisions, enrolling, health, live, people, signing_in, visits
from edgeface.console.backend import Backend
from edgeface.console.guard import GuessLimit, Sessions
from edgeface.console.hosts import with_port
from edgeface.console.setup import Setup
from edgeface.errors import EdgefaceError
from edgeface.faults import FaultState
from edgeface.settings import Settings

WORKERS = 6
MOST_CONNECTIONS = 64
MOST_STRANGER_BYTES = 8192  # of a body that comes without a session
MOST_BODY_BYTES = enrolling.MOST_UPLOAD_MB * 10**6 + 100_000  # with the form around the photos
SILENCE_S = 30
UPLOAD_S = 600
ID = r"([\w-]{1,64})"


def routes(backend: Backend) -> list[Any]:
    desk = enrolling.Desk()
    with_desk = {"desk": desk}
    return [
        ("/sign-in", signing_in.SignIn, {"guesses": GuessLimit()}),
        ("/sign-out", signing_in.SignOut),
        ("/console.js", signing_in.Script),
        ("/", live.LivePage),
        ("/live.jpg", live.LivePicture, {"screen": live.Screen(backend), "desk": desk}),
        ("/people", people.PeoplePage),
        (f"/people/{ID}", people.PersonPage),
        (f"/people/{ID}/erase", people.Erase),
        (f"/people/{ID}/forget-learned", people.ForgetLearned),
        (f"/people/{ID}/faces/{ID}.jpg", people.FacePicture),
        (f"/people/{ID}/faces/{ID}/drop", people.DropFace),
        ("/enrol/photos", enrolling.FromPhotos, with_desk),
        ("/enrol/camera", enrolling.FromCamera, with_desk),
        (f"/enrol/review/{ID}", enrolling.ReviewPage, with_desk),
        ("/visits", visits.VisitsPage),
        (f"/visits/{ID}", visits.VisitPage, with_desk),
        (f"/visits/{ID}.jpg", visits.VisitPicture),
        (f"/visits/{ID}/delete", visits.DeleteVisit),
        ("/decisions", decisions.DecisionsPage),
        (f"/decisions/{ID}/badge", decisions.BadgePage),
        ("/health", health.HealthPage, {"cache": health.HealthCache(backend)}),
    ]


class Server:
    """Serves from the moment that it is built, or raises."""

    def __init__(self, setup: Setup, settings: Settings) -> None:
        for chatter in ("tornado.access", "tornado.general"):  # any client could fill the journal
            logging.getLogger(chatter).disabled = True
        self.fault = FaultState("A page of the console")
        self._tls = setup.tls()
        backend = Backend(settings)
        self._pages = _Pages(
            routes(backend),
            default_handler_class=signing_in.Missing,
            setup=setup,
            sessions=Sessions(setup.port),
            backend=backend,
            fault=self.fault,
            connections={},
        )
        try:
            # "::" means every address, as it does to other servers.
            self._sockets = bind_sockets(setup.port, None if setup.host == "::" else setup.host)
        except OSError as error:
            raise EdgefaceError(
                f"Cannot listen on {with_port(setup.host, setup.port)}: {error.strerror}. "
                "Choose another address with: edgeface console enable --listen HOST:PORT"
            ) from None
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="console", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(2)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        self._loop.set_default_executor(ThreadPoolExecutor(WORKERS, "console"))
        listener = _Listener(
            self._pages,
            ssl_options=self._tls,
            max_header_size=32_768,
            max_body_size=MOST_STRANGER_BYTES,
            max_buffer_size=1_000_000,
            idle_connection_timeout=SILENCE_S,
            body_timeout=SILENCE_S,
        )
        listener.add_sockets(self._sockets)
        await self._stopping.wait()
        listener.stop()
        await listener.close_all_connections()
        # Cancelling a page that is still being made would put a traceback in the journal.
        await asyncio.gather(
            *asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True
        )


class _Pages(Application):
    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        """Called before the body is read. Only a session may send a large one."""
        sessions, connection = self.settings["sessions"], cast(Any, request.connection)
        if sessions.find(parse_cookie(request.headers.get("Cookie", "")).get(sessions.cookie)):
            self.settings["connections"][connection.stream] = True
            connection.set_max_body_size(MOST_BODY_BYTES)
            connection.set_body_timeout(UPLOAD_S)
        delegate = super().find_handler(request, **options)
        request.chunks = delegate.chunks  # type: ignore[attr-defined]  # so that a page can free them
        return delegate


class _Listener(HTTPServer):
    def handle_stream(self, stream: IOStream, address: Any) -> None:
        """When full, drop the oldest connection, strangers first, rather than refuse the new."""
        signed_in = cast(_Pages, self.request_callback).settings["connections"]  # oldest first
        for old in [old for old in signed_in if old.closed()]:
            del signed_in[old]
        if len(signed_in) >= MOST_CONNECTIONS:
            min(signed_in, key=signed_in.get).close()
        signed_in[stream] = False
        super().handle_stream(stream, address)
