"""What all pages share: the checks on every request, headers, templates and errors."""

import asyncio
import re
from base64 import b64encode
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from hashlib import sha256
from hmac import compare_digest
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape
from tornado.web import HTTPError, RequestHandler

from edgeface.console.backend import Backend
from edgeface.console.guard import BrowserSession, Sessions
from edgeface.console.hosts import is_own
from edgeface.decision.access import local_time
from edgeface.errors import EdgefaceError
from edgeface.gallery.people import Person

STATIC = Path(__file__).parent / "static"
# Inside each page, so that the sign-in page needs no second route without a session.
_STYLE = (STATIC / "console.css").read_text(encoding="utf-8")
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
Body = str | bytes | None


class Refusal(HTTPError):
    """An answer other than the page that was asked for, with words for the user."""

    def __init__(self, status: int, title: str, text: str) -> None:
        super().__init__(status)
        self.title, self.text = title, text


def in_worker(method: Callable[..., Body]) -> Callable[..., Any]:
    """Run a handler off the event loop, and send what it returns."""

    @wraps(method)
    async def handle(page: "Page", *arguments: str) -> None:
        page.finish(await asyncio.to_thread(method, page, *arguments))

    return handle


class Page(RequestHandler):
    """A page is closed unless it says otherwise, so a new one cannot be left open."""

    needs_session = True
    section = ""  # its tab
    session: BrowserSession  # set if `signed_in`
    signed_in = False

    @property
    def backend(self) -> Backend:
        return self.settings["backend"]

    @property
    def sessions(self) -> Sessions:
        return self.settings["sessions"]

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def compute_etag(self) -> None:
        """Nothing is cached."""

    def prepare(self) -> None:
        host, setup = self.request.headers.get("Host", ""), self.settings["setup"]
        channel = self.request.connection.stream.socket  # type: ignore[union-attr]
        reached_at = channel.getsockname()[0] if channel else ""
        if not is_own(host, reached_at, (setup.host, *setup.host_names)):
            text = (
                "The console does not answer to this name. Use the device's IP address, "
                "or add the name with: edgeface console enable --host-name NAME"
            )
            raise Refusal(400, "Another name", text)
        if self._is_from_elsewhere(host):
            raise Refusal(403, "Another site", "The console takes no requests from other sites.")
        if session := self.sessions.find(self.get_cookie(self.sessions.cookie) or ""):
            self.session, self.signed_in = session, True
        if not self.needs_session:
            return
        if not session:
            reads = self.request.method == "GET"
            wanted = self.request.uri if reads else self.came_from
            self.redirect(
                link("/sign-in", next=wanted != "/" and wanted, undone=not reads), status=303
            )
        elif self.request.method != "GET":
            self._check_token()

    def _check_token(self) -> None:
        if not compare_digest(self.form("token").encode(), self.session.form_token.encode()):
            text = "That page is from before you last signed in. Go back to it, and try once more."
            raise Refusal(403, "Nothing was changed", text)

    def _is_from_elsewhere(self, host: str) -> bool:
        """Another site may link to a page, and do nothing else."""
        headers = self.request.headers
        origin = headers.get("Origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return True
        follows_link = self.request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        site = headers.get("Sec-Fetch-Site", "none")
        return site not in ("same-origin", "none") and not follows_link

    @property
    def came_from(self) -> str:
        return own_path(re.sub("^https?://[^/]*", "", self.request.headers.get("Referer", "")))

    def query(self, name: str) -> str:
        return self.get_query_argument(name, "")

    def form(self, name: str) -> str:
        return self.get_body_argument(name, "")

    def person(self, person_id: str) -> Person:
        if person := self.backend.roster().by_id(person_id):
            return person
        raise Refusal(404, "Not found", "That person is no longer in the gallery.")

    def tell(self, text: str | None, kind: str = "good") -> None:
        """On the next page, and only then: Back must not repeat what may no longer be true."""
        if text:
            self.session.notices.append((kind, text))

    def go_to(self, path: str) -> Body:
        """A script is told where, since following a redirect would use up the notices."""
        if self.request.headers.get("Accept") == "application/json":
            self.write({"next": path})
        else:
            self.set_status(303)
            self.set_header("Location", path)
        return None

    def jpeg(self, picture: bytes) -> bytes:
        self.set_header("Content-Type", "image/jpeg")
        return picture

    def show(self, template: str, **values: Any) -> str:
        notices: list[tuple[str, str]] = []
        if self.signed_in:
            notices, self.session.notices = self.session.notices, []
        return self._fill(template, notices=notices, **values)

    def show_current(self, template: str, part: str, **values: Any) -> Body:
        """A page with a part that the browser asks for again and again, saying what it has."""
        html = self._fill(part, **values)
        stamp = sha256(html.encode()).hexdigest()[:16]
        current = Markup('<div data-stamp="{}">{}</div>').format(stamp, Markup(html))
        if not (have := self.query("have")):
            return self.show(template, current=current, **values)
        if have != stamp:
            return current
        self.set_status(204)
        return None

    def _fill(self, template: str, **values: Any) -> str:
        return templates.get_template(template).render(values, page=self)

    def log_exception(self, _: Any, error: BaseException | None, __: Any) -> None:
        """An arbitrary error's text could quote a name or a badge, so Tornado must not log it."""
        if error and not isinstance(error, HTTPError | EdgefaceError):
            self.settings["fault"].note(error)

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        title, text = "That did not work", "The console cannot answer that request."
        if isinstance(error, Refusal):
            title, text = error.title, error.text
        elif isinstance(error, EdgefaceError):
            self.set_status(409)
            text = str(error)
        elif status_code >= 500:
            text = self.settings["fault"].problem
        self.finish(self.show("error.html", title=title, error=text))


def link(path: str, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def own_path(text: str) -> str:
    """Where to send a browser that asks for this: never to another site."""
    is_own_path = re.fullmatch(r"/(?!/)[!-\[\]-~]{0,2000}", text)
    return text if is_own_path and not urlsplit(text).path.startswith("/sign-") else "/"


def _when(moment: datetime | str) -> Markup:
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    local = local_time(moment)
    year = "" if local.year == datetime.now().year else f" {local.year}"
    words = f"{local.day} {local:%b}{year}, {local:%H:%M:%S %Z}"
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat(), words)


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


templates = Environment(
    loader=PackageLoader("edgeface.console"),
    autoescape=True,
    auto_reload=False,
)
templates.globals.update(style=Markup(_STYLE), link=link)
templates.filters.update(
    when=_when,
    with_code=_with_code,
    sentence=lambda text: f"{text[:1].upper()}{text[1:].rstrip('.')}.",
    counted=lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}",
    inline=lambda jpeg: f"data:image/jpeg;base64,{b64encode(jpeg).decode()}",
)
