"""The topics of one device."""

from dataclasses import dataclass

from edgeface.decision.records import Mode


@dataclass(frozen=True)
class Topics:
    status: str
    health: str
    claim: str
    presence: str
    visit: str
    picture: str
    decision: dict[Mode, str]

    @classmethod
    def of(cls, device: str) -> "Topics":
        root = f"edgeface/{device}"
        return cls(
            status=f"{root}/status",
            health=f"{root}/health",
            claim=f"{root}/claim",
            presence=f"{root}/presence",
            visit=f"{root}/visit",
            picture=f"{root}/visit/picture",
            decision={"verify": f"{root}/decision/verify", "identify": f"{root}/decision/identify"},
        )
