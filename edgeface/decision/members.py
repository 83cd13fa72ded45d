"""What deciding needs to know about enrolled people. The gallery's roster fits."""

from datetime import datetime
from typing import Protocol

from edgeface.decision.records import Reason


class Permit(Protocol):
    def refusal(self, now: datetime, clock_set: bool) -> Reason | None: ...


class Member(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def faces(self) -> int: ...
    @property
    def access(self) -> Permit: ...


class Members(Protocol):
    def by_id(self, id: str, /) -> Member | None: ...
    def by_name(self, name: str, /) -> Member | None: ...
    def by_badge(self, badge: str, /) -> Member | None: ...
