"""What every request has to pass, and signing in and out."""

import logging
from hmac import compare_digest

from flask import Flask, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edgeface.console.hosts import is_own
from edgeface.console.limits import REACHED_AT
from edgeface.console.passwords import is_password
from edgeface.console.sessions import Sessions
from edgeface.console.setup import Setup
from edgeface.console.throttle import WINDOW_S, Throttle

logger = logging.getLogger(__name__)


class Guard:
    """A route is closed unless it is the sign-in page, so a new one cannot be left open."""

    def __init__(self, setup: Setup, sessions: Sessions) -> None:
        self._setup = setup
        self._sessions = sessions
        self._throttle = Throttle()

    def protect(self, app: Flask) -> None:
        app.before_request(self._admit)
        app.add_url_rule("/sign-in", "sign_in", self._sign_in, methods=["GET", "POST"])
        app.add_url_rule("/sign-out", "sign_out", self._sign_out, methods=["POST"])

    def _admit(self) -> ResponseReturnValue | None:
        host, names = request.headers.get("Host", ""), (self._setup.host, *self._setup.host_names)
        if not is_own(host, request.environ.get(REACHED_AT, ""), names):
            abort(
                400,
                "The console does not answer to this name. Use the device's IP address, "
                "or add the name with: edgeface console enable --host-name NAME",
            )
        if _is_from_elsewhere(host):
            abort(403, "The console takes no requests from other sites.")
        g.session = self._sessions.find(request.headers.get("Cookie", ""))
        if request.endpoint == "sign_in":
            return None
        if not g.session:
            return redirect(url_for("sign_in"), 303)
        if request.method not in ("GET", "HEAD"):
            token = request.form.get("token", "")
            if not compare_digest(token.encode(), g.session.form_token.encode()):
                abort(403, "That form is from an earlier session. Reload the page and try again.")
        return None

    def _sign_in(self) -> ResponseReturnValue:
        if request.method != "POST":
            return redirect(url_for("live.page")) if g.session else render_template("sign_in.html")
        address = request.remote_addr or ""
        if not self._throttle.admit(address):
            page = render_template("sign_in.html", error="Too many attempts. Wait a minute.")
            return page, 429, {"Retry-After": str(WINDOW_S)}
        if not is_password(self._setup.password_hash, request.form.get("password", "")):
            logger.warning("Console: a wrong password from %s.", address)
            return render_template("sign_in.html", error="That is not the password."), 401
        self._throttle.forgive(address)
        logger.info("Console: a sign-in from %s.", address)
        if g.session:
            self._sessions.end(g.session)
        response = redirect(url_for("live.page"), 303)
        response.set_cookie(
            self._sessions.cookie,
            self._sessions.begin().id,
            httponly=True,
            samesite="Strict",
            secure=request.is_secure or request.headers.get("Origin", "").startswith("https:"),
        )
        return response

    def _sign_out(self) -> ResponseReturnValue:
        self._sessions.end(g.session)
        response = redirect(url_for("sign_in"), 303)
        response.delete_cookie(self._sessions.cookie)
        return response


def _is_from_elsewhere(host: str) -> bool:
    """Another site may link to a page, and do nothing else."""
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2].lower() != host.lower():
        return True
    follows_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    site = request.headers.get("Sec-Fetch-Site", "none")
    return site not in ("same-origin", "none") and not follows_link
