"""A state folder's place in a site. It is kept in the gallery, so that a backup carries it."""

import base64
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from edgeface.errors import EdgefaceError
from edgeface.gallery.people import clean_name
from edgeface.gallery.store import Gallery
from edgeface.site.messages import MAX_DOORS, Device, Id, Message, digest

TOKEN_PREFIX = "efsite1."
MAX_TOKEN_CHARS = 4096
CHECK_CHARS = 8

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", repr=False)]


class Token(Message):
    """All that a follower knows at first. It is a secret."""

    name: str
    source: Device
    public: Key
    invitation: Id
    device: Device
    key: Key

    @property
    def site_id(self) -> str:
        return site_id_of(self.public)

    @property
    def text(self) -> str:
        body = base64.urlsafe_b64encode(self.pack()).decode().rstrip("=")
        return f"{TOKEN_PREFIX}{body}{digest(body.encode())[:CHECK_CHARS]}"


@dataclass(frozen=True)
class Site:
    """What the source knows. Invitations and drops only ever accrue, so two lists merge."""

    name: str
    source: str
    public: str
    secret: str = field(repr=False)
    doors: Mapping[str, str]  # the device of each invitation that stands
    dropped: frozenset[str]

    @property
    def site_id(self) -> str:
        return site_id_of(self.public)

    @property
    def mark(self) -> str:
        return digest(
            repr((self.public, sorted(self.doors.items()), sorted(self.dropped))).encode()
        )


def site_id_of(public: str) -> str:
    return digest(public.encode())[:16]


def read_token(text: str) -> Token:
    text = "".join(text.split())  # a terminal may have wrapped it
    if not text.startswith(TOKEN_PREFIX) and re.match(r"efsite\d+\.", text):
        raise EdgefaceError("This token is from a newer edgeface. Upgrade this door.")
    body, check = text[len(TOKEN_PREFIX) : -CHECK_CHARS], text[-CHECK_CHARS:]
    try:
        is_whole = digest(body.encode())[:CHECK_CHARS] == check
        if text.startswith(TOKEN_PREFIX) and len(text) <= MAX_TOKEN_CHARS and is_whole:
            return Token.unpack(base64.urlsafe_b64decode(body + "=="))[0]
    except ValueError:
        pass
    raise EdgefaceError(
        "This is not a whole site token. Copy the last line that `edgeface site invite DEVICE` "
        f"prints on the source. It starts with {TOKEN_PREFIX}"
    )


def membership(state: Mapping[str, str]) -> Site | Token | None:
    """A `Site` on a source, and a `Token` on a follower."""
    if "token" in state:
        return read_token(state["token"])
    if "secret" not in state:
        return None
    dropped = frozenset(_under("dropped ", state))
    doors = {i: device for i, device in _under("door ", state).items() if i not in dropped}
    return Site(state["name"], state["source"], state["public"], state["secret"], doors, dropped)


def create(gallery: Gallery, name: str, device: str) -> Site:
    from edgeface.site.keys import SourceKeys

    secret = secrets.token_bytes(32)
    with gallery.editing_site_state() as state:
        if member := membership(state):
            raise _already_in(member)
        public = SourceKeys(secret).public.hex()
        state.update(name=clean_name(name), source=device, public=public, secret=secret.hex())
        return _as_source(state)


def invite(gallery: Gallery, device: str) -> Token:
    """A door that is invited already gets the same token again."""
    from edgeface.site.keys import SourceKeys

    if not re.fullmatch(r"[a-z0-9_-]{1,64}", device):
        raise EdgefaceError(
            f"{device[:80]!r} is not a device id. Give that door's `device` setting: up to 64 "
            "lower-case letters, digits, - and _."
        )
    with gallery.editing_site_state() as state:
        site = _as_source(state)
        if device == site.source:
            raise EdgefaceError(f"{device} is the source itself. Give each door its own `device`.")
        known = [invitation for invitation, door in site.doors.items() if door == device]
        if not known and len(site.doors) >= MAX_DOORS:
            raise EdgefaceError(f"A site has at most {MAX_DOORS} followers. Drop one first.")
        invitation = min(known, default=secrets.token_hex(8))
        state[f"door {invitation}"] = device
    key = SourceKeys(bytes.fromhex(site.secret)).of_door(invitation).raw.hex()
    return Token(
        name=site.name,
        source=site.source,
        public=site.public,
        invitation=invitation,
        device=device,
        key=key,
    )


def drop(gallery: Gallery, device: str) -> None:
    with gallery.editing_site_state() as state:
        site = _as_source(state)
        if device not in site.doors.values():
            doors = ", ".join(sorted(site.doors.values())) or "none"
            raise EdgefaceError(f"{device[:80]!r} does not follow this site. Followers: {doors}.")
        state.update({f"dropped {i}": "" for i, door in site.doors.items() if door == device})


def recall(gallery: Gallery, doors: Mapping[str, str], dropped: frozenset[str]) -> None:
    """Take in invitations and drops that were made after this gallery's backup."""
    gallery.set_site_state(
        {f"door {invitation}": device for invitation, device in doors.items()}
        | {f"dropped {invitation}": "" for invitation in dropped}
    )


def join(gallery: Gallery, token: Token, replace: bool) -> None:
    """With `replace`, the people who were enrolled here are erased."""
    member = membership(gallery.site_state())
    if member == token:
        return
    if member and not (isinstance(member, Token) and member.site_id == token.site_id):
        raise _already_in(member)
    own = [] if member else [person.id for person in gallery.roster()]
    if own and not replace:
        raise EdgefaceError(
            f"This gallery holds {len(own)} people of its own, and a follower holds only the "
            "source's. Save them with `edgeface gallery backup FILE`, enrol them on the source "
            "if they are missing there, and then join with --replace, which erases them here."
        )
    gallery.follow(
        f"on {token.source}, the source of the site {token.name!r}", {"token": token.text}
    )
    if own:
        gallery.mirror([], own, tombstones=False)


def leave(gallery: Gallery, force: bool = False) -> Site | Token:
    """A follower's copy is erased, since nothing would ever revoke anyone in it."""
    state = gallery.site_state()
    member = membership(state)
    if member is None:
        raise EdgefaceError("This state folder is in no site.")
    if isinstance(member, Token):
        gallery.mirror([], [person.id for person in gallery.roster()], tombstones=False)
    elif member.doors and not force:
        raise EdgefaceError(
            f"This is the source, and these doors would keep their last copy for good: "
            f"{', '.join(sorted(member.doors.values()))}. Run `edgeface site drop` on each first. "
            "If this is only a spare copy of the source, use --force."
        )
    gallery.follow(None, dict.fromkeys(state))
    return member


def _under(prefix: str, state: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(prefix): text for key, text in state.items() if key.startswith(prefix)}


def _as_source(state: Mapping[str, str]) -> Site:
    member = membership(state)
    if isinstance(member, Site):
        return member
    if member:
        raise EdgefaceError(f"This door only follows. Do that on {member.source}, the source.")
    raise EdgefaceError("This gallery is not a site's source. Run: edgeface site create NAME")


def _already_in(member: Site | Token) -> EdgefaceError:
    part = "is the source of" if isinstance(member, Site) else "follows"
    return EdgefaceError(
        f"This state folder already {part} the site {member.name!r}. "
        "Run `edgeface site leave` first."
    )
