"""Signing in and out, and the few routes that belong to no page."""

import logging

from edgeface.console.guard import WINDOW_S, GuessLimit
from edgeface.console.page import STATIC, Body, Page, Refusal, in_worker, own_path
from edgeface.console.setup import is_password

logger = logging.getLogger(__name__)


class SignIn(Page):
    needs_session = False

    def initialize(self, guesses: GuessLimit) -> None:
        self._guesses = guesses

    def get(self) -> None:
        if self.signed_in:
            self.go_to(own_path(self.query("next")))
        else:
            self.finish(self.show("sign_in.html", ended=self.get_cookie(self.sessions.cookie)))

    @in_worker
    def post(self) -> Body:
        address = self.request.remote_ip or ""
        if not self._guesses.admit(address):
            self.set_status(429)
            self.set_header("Retry-After", WINDOW_S)
            return self.show("sign_in.html", error="Too many attempts. Wait a minute.")
        attempt = self.request.body_arguments.get("password", [b""])[0].decode(errors="replace")
        if not is_password(self.settings["setup"].password_hash, attempt):
            logger.warning("Console: a wrong password from %s.", address)
            self.set_status(401)
            return self.show("sign_in.html", error="That is not the password.")
        self._guesses.forgive(address)
        logger.info("Console: a sign-in from %s.", address)
        if self.signed_in:
            self.sessions.end(self.session)
        # Behind a proxy, only the browser knows that it used TLS.
        schemes = self.request.protocol, self.request.headers.get("Origin", "").partition(":")[0]
        self.set_cookie(
            self.sessions.cookie,
            self.sessions.begin().id,
            httponly=True,
            samesite="Strict",
            secure="https" in schemes,
        )
        return self.go_to(own_path(self.query("next")))


class SignOut(Page):
    def post(self) -> None:
        self.sessions.end(self.session)
        self.clear_cookie(self.sessions.cookie)
        self.go_to("/sign-in")


class Script(Page):
    def get(self) -> None:
        self.set_header("Content-Type", "text/javascript; charset=utf-8")
        self.finish((STATIC / "console.js").read_bytes())


class Missing(Page):
    def get(self) -> None:
        raise Refusal(404, "Not found", "The console has no such page.")

    post = get
