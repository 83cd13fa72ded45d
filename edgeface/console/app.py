"""The Flask application: its pages, its headers and its error pages."""

import io
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

from flask import Flask, Request, Response, render_template
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from edgeface.console import decisions, enrolling, health, limits, live, people
from edgeface.console.guard import Guard
from edgeface.console.sessions import Sessions
from edgeface.console.setup import Setup
from edgeface.console.wiring import Wiring
from edgeface.errors import EdgefaceError

# Inside each page, so that the sign-in page needs no second route without a session.
_STYLE = (Path(__file__).parent / "static" / "console.css").read_text(encoding="utf-8")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    f"style-src 'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'; "
    "img-src 'self' blob: data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "edgeface",
    "X-Content-Type-Options": "nosniff",
}


class _InMemory(Request):
    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        """Werkzeug's hook for where an upload goes. Its own choice is a temporary file."""
        return io.BytesIO()


class _App(Flask):
    request_class = _InMemory

    def log_exception(self, exc_info: Any) -> None:
        # An arbitrary error's text could quote a name or a badge, which the journal must not hold.
        self.extensions["wiring"].report(exc_info[1])


def create_app(setup: Setup, sessions: Sessions, wiring: Wiring) -> Flask:
    app = _App(__name__)
    app.config["MAX_CONTENT_LENGTH"] = limits.MOST_BODY_BYTES
    app.extensions |= {
        "wiring": wiring,
        "live": live.Screen(wiring.view),
        "enrolling": enrolling.Booth(),
        "health": health.Examiner(wiring.findings),
    }
    app.jinja_env.globals.update(style=Markup(_STYLE), device=wiring.device, limits=limits)
    Guard(setup, sessions).protect(app)
    for room in (live, people, enrolling, decisions, health):
        app.register_blueprint(room.pages)
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(EdgefaceError, _failed)
    return app


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _refused(error: HTTPException) -> tuple[str, int]:
    page = render_template("error.html", title=error.name, error=error.description)
    return page, error.code or 500


def _failed(error: EdgefaceError) -> tuple[str, int]:
    return render_template("error.html", title="That did not work", error=str(error)), 409
