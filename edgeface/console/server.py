"""The HTTP server.

One event loop does all reading, writing and TLS, and a worker gets a request only once it is
whole. So a stalled client holds a socket and never a thread, and an idle server never wakes.
"""

import asyncio
import io
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tornado import httputil
from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.netutil import bind_sockets
from tornado.wsgi import WSGIContainer

from edgeface.console.app import create_app
from edgeface.console.hosts import with_port
from edgeface.console.limits import MOST_BODY_BYTES, MOST_STRANGER_BYTES, REACHED_AT
from edgeface.console.sessions import Sessions
from edgeface.console.setup import Setup
from edgeface.console.wiring import Wiring
from edgeface.errors import EdgefaceError

WORKERS = 6
MOST_CONNECTIONS = 64
SILENCE_S = 30
UPLOAD_S = 600


class Server:
    """Serves from the moment that it is built, or raises."""

    def __init__(self, setup: Setup, wiring: Wiring) -> None:
        for chatter in ("tornado.access", "tornado.general"):  # any client could fill the journal
            logging.getLogger(chatter).disabled = True
        self._tls = setup.tls()
        self._sessions = Sessions(setup.port)
        self._app = create_app(setup, self._sessions, wiring)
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
        workers = ThreadPoolExecutor(WORKERS, "console")
        listener = _Listener(
            _Container(self._app, workers),
            sessions=self._sessions,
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
        workers.shutdown(wait=False, cancel_futures=True)


class _Listener(HTTPServer):
    def initialize(self, *arguments: Any, sessions: Sessions, **options: Any) -> None:  # type: ignore[override]
        super().initialize(*arguments, **options)
        self.sessions = sessions
        self.signed_in: dict[IOStream, bool] = {}  # each connection, oldest first

    def handle_stream(self, stream: IOStream, address: Any) -> None:
        """When full, drop the oldest connection, strangers first, rather than refuse the new."""
        self.signed_in = {old: known for old, known in self.signed_in.items() if not old.closed()}
        if len(self.signed_in) >= MOST_CONNECTIONS:
            min(self.signed_in, key=self.signed_in.__getitem__).close()
        self.signed_in[stream] = False
        super().handle_stream(stream, address)

    def start_request(self, server_conn: object, request_conn: Any) -> "_Arrival":
        return _Arrival(self, request_conn)


class _Arrival(httputil.HTTPMessageDelegate):
    """Gathers one request in memory. Only a session may send a large one."""

    def __init__(self, listener: _Listener, connection: Any) -> None:
        self._listener = listener
        self._connection = connection
        self._body = io.BytesIO()

    def headers_received(self, start_line: Any, headers: httputil.HTTPHeaders) -> None:
        self._request = httputil.HTTPServerRequest(
            connection=self._connection, start_line=start_line, headers=headers
        )
        if self._listener.sessions.find(headers.get("Cookie", "")):
            self._listener.signed_in[self._connection.stream] = True
            self._connection.set_max_body_size(MOST_BODY_BYTES)
            self._connection.set_body_timeout(UPLOAD_S)

    def data_received(self, chunk: bytes) -> None:
        self._body.write(chunk)

    def finish(self) -> None:
        with self._body:
            self._request.body = self._body.getvalue()
        self._listener.request_callback(self._request)  # type: ignore[operator]

    def on_connection_close(self) -> None:
        self._body.close()


class _Container(WSGIContainer):
    def environ(self, request: Any) -> dict[str, Any]:
        reached_at = ""
        if channel := request.connection.stream.socket:
            reached_at = channel.getsockname()[0]
        environ = super().environ(request)
        request.body = b""  # so that an upload goes when its answer does
        return environ | {REACHED_AT: reached_at, "wsgi.input_terminated": True}
