"""HTTP cameras: an MJPEG stream, a snapshot URL that is polled, or a video stream."""

import hashlib
import re
import socket
import ssl
import time
from collections import deque
from collections.abc import Generator, Iterator
from http.client import BadStatusLine
from itertools import chain, islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urljoin, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth, HTTPDigestAuth

from edgeface.camera import address
from edgeface.camera.frame import Dropped, Feed, FeedItem
from edgeface.camera.jpeg import jpeg_shot, scan_start, split_jpegs
from edgeface.camera.options import CameraOptions
from edgeface.errors import EdgefaceError

TIMEOUT_S = 5
CHUNK_BYTES = 1 << 18
MOST_SNAPSHOTS_A_SECOND = 5
SNAPSHOTS_REMEMBERED = 4  # several caches may take turns
_HEADERS = {"Cache-Control": "no-cache", "Pragma": "no-cache", "Accept-Encoding": "identity"}
_DIGESTS = ("MD5", "MD5-SESS", "SHA", "SHA-256", "SHA-512")  # those that requests has


class HttpSource:
    def __init__(self, options: CameraOptions) -> None:
        self._options = options
        self._url = options.source
        self._pin = _fingerprint(options.camera_certificate)
        self._snapshots: deque[bytes] = deque(maxlen=SNAPSHOTS_REMEMBERED)

    def __call__(self) -> Feed:
        try:
            with _Client(self._url, self._pin) as client:
                yield from self._feed(client)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise address.fault(self._url, _cause(error)) from None

    def _feed(self, client: "_Client") -> Feed:
        previous: float | None = None  # when the snapshot before this one was asked for
        while True:
            asked = time.monotonic()
            with client.fetch() as response:
                jpeg = yield from self._read(response)
            yield self._snapshot(jpeg, previous, response) if jpeg else Dropped.DAMAGED
            previous = asked if jpeg else previous
            pause = 1 / min(self._options.fps, MOST_SNAPSHOTS_A_SECOND)
            time.sleep(max(asked + pause - time.monotonic(), 0))

    def _read(self, response: requests.Response) -> Generator[FeedItem, None, bytes | None]:
        """Yields a stream's frames, or returns the one picture of a snapshot."""
        kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if kind.startswith("video/") and "jpeg" not in kind:
            from edgeface.camera.video import http_feed

            yield from http_feed(response.raw, self._options)
            raise address.fault(self._url, address.STOPPED)
        if re.match(r"text/html|image/(?!p?jpe?g)|application/(json|.*xml|.*mpegurl)", kind):
            what = "a web page" if kind == "text/html" else ascii(kind[:40])
            raise address.fault(
                self._url,
                f"answers with {what}, not with JPEG pictures. Check the URL's path and login.",
            )
        jpegs = split_jpegs(_chunks(response))
        if not kind.startswith("multipart/"):
            first = next(jpegs, None)
            if not (more := list(islice(jpegs, 3)))[2:]:
                return first  # a photo may carry a preview or two after it
            jpegs = chain(more[2:], jpegs)
        for jpeg in jpegs:
            yield jpeg_shot(jpeg, time.monotonic(), self._options) if jpeg else Dropped.DAMAGED
        raise address.fault(self._url, address.STOPPED)

    def _snapshot(
        self, jpeg: bytes, previous: float | None, response: requests.Response
    ) -> FeedItem:
        """A snapshot may come from a cache. All that is sure is that the one before was older."""
        digest = hashlib.sha256(jpeg[scan_start(jpeg) :]).digest()
        if digest in self._snapshots:
            return Dropped.CACHED
        self._snapshots.append(digest)
        age = response.headers.get("Age", "")
        age_s = int(age) if re.fullmatch(r"[0-9]{1,9}", age) else 0
        if previous is None or age_s > self._options.frozen_after_s:
            return Dropped.CACHED
        return jpeg_shot(jpeg, previous - age_s, self._options)


class _Client(requests.Session):
    """Talks to the camera and to nobody else: no proxy, and no redirect to another host."""

    def __init__(self, url: str, pin: str | None) -> None:
        super().__init__()
        self.trust_env = False
        self.headers.update(_HEADERS)
        self.verify = pin is None
        self.mount("https://", _Tls(pin))
        self._url = url
        self._parts = urlsplit(url)

    def fetch(self) -> requests.Response:
        # Left in the URL, the password would be sent in clear before the camera asks for it.
        bare = self._parts._replace(netloc=self._parts.netloc.rpartition("@")[2]).geturl()
        response = self.get(bare, stream=True, timeout=TIMEOUT_S)
        if response.status_code == 401 and self._parts.username is not None and not self.auth:
            response.close()
            self.auth = self._login(response.headers.get("WWW-Authenticate", "Basic"))
            return self.fetch()
        if response.status_code != 200:
            response.close()
            raise address.refusal(self._url, response.status_code)
        return response

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        if target := super().get_redirect_target(resp):
            here, there = urlsplit(resp.url), urlsplit(urljoin(resp.url, target))
            if there.hostname != here.hostname or there.scheme not in (here.scheme, "https"):
                resp.close()
                elsewhere = address.safe_address(there.geturl())
                raise address.fault(self._url, f"redirects to {elsewhere}. Give that URL instead.")
        return target

    def _login(self, challenge: str) -> HTTPBasicAuth | HTTPDigestAuth:
        user, password = self._parts.username or "", self._parts.password or ""
        if "digest" in challenge.lower():
            *_, algorithm = "MD5", *re.findall(r'algorithm="?([\w-]{1,20})', challenge)
            if algorithm.upper() not in _DIGESTS:
                raise address.lacking_login(self._url, f"{algorithm} digest")
            return HTTPDigestAuth(unquote(user), unquote(password))
        if "basic" not in challenge.lower():
            raise address.lacking_login(self._url, ascii(challenge.partition(" ")[0][:20]))
        return HTTPBasicAuth(unquote_to_bytes(user), unquote_to_bytes(password))


class _Tls(HTTPAdapter):
    """Trusts the system's authorities, or else one certificate, whatever its name and dates."""

    def __init__(self, pin: str | None) -> None:
        self._pin = pin
        super().__init__()

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs, assert_fingerprint=self._pin)

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """Left alone, urllib3 loads the system's authorities, where requests has its own list."""


def _fingerprint(certificate: Path | None) -> str | None:
    if certificate is None:
        return None
    try:
        pem = re.search(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", certificate.read_text(), re.DOTALL)
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem[0] if pem else "")).hexdigest()
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else "it holds no PEM certificate"
        raise EdgefaceError(f"Cannot use the camera_certificate {certificate}: {why}.") from None


def _chunks(response: requests.Response) -> Iterator[bytes]:
    return iter(lambda: response.raw.read1(CHUNK_BYTES, decode_content=True), b"")


def _cause(error: BaseException) -> str:
    """By the kinds of error, since their texts quote the URL."""
    chain_of: list[BaseException] = [error]
    while earlier := chain_of[-1].__cause__ or chain_of[-1].__context__:
        chain_of.append(earlier)
    for kinds, cause in _CAUSES:
        if any(isinstance(each, kinds) for each in chain_of):
            return cause
    return address.UNREACHABLE


_CAUSES: list[tuple[Any, str]] = [
    (
        ssl.SSLCertVerificationError,
        "has a certificate that is not trusted. If it is the camera's own, save it in a file "
        "and set camera_certificate.",
    ),
    (ssl.SSLError, "does not speak TLS as expected. Check https:// and the port."),
    (urllib3.exceptions.SSLError, "has another certificate than the one in camera_certificate."),
    (socket.gaierror, address.UNKNOWN_HOST),
    (ConnectionRefusedError, address.REFUSED),
    ((requests.exceptions.InvalidURL, UnicodeError), "has an address that is not valid."),
    (requests.TooManyRedirects, "redirects in a circle. Check the URL's path."),
    ((ConnectionResetError, urllib3.exceptions.IncompleteRead), address.STOPPED),
    (
        BadStatusLine,
        "does not speak HTTP. Check the port, and whether the URL begins with rtsp://.",
    ),
    (urllib3.exceptions.ReadTimeoutError, address.STOPPED),
]
