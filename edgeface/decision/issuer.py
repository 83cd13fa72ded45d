"""Verdicts written up as the contract's decisions."""

import os
from dataclasses import dataclass
from datetime import datetime, timedelta

from edgeface.decision.records import Decision, Mode, Reason, Source
from edgeface.decision.verdict import Verdict


@dataclass(frozen=True)
class Issuer:
    """What all decisions of one daemon, or of one batch of photos, have in common."""

    source: Source
    model: str | None = None
    device: str | None = None
    valid_s: float = 5
    checks_liveness: bool = False

    def decision(
        self,
        mode: Mode,
        verdict: Verdict,
        now: datetime,
        *,
        claimed: str | None = None,
        request: str | None = None,
        claim_signed: bool | None = None,
        visit: str | None = None,
        faces: int = 0,
        latency_s: float = 0,
    ) -> Decision:
        """An accept if the verdict is a match that went through `admit`, else a reject."""
        matched = verdict.reason is Reason.MATCH
        person = verdict.person if matched else None
        return Decision(
            id=os.urandom(16).hex(),
            device=self.device,
            source=self.source,
            mode=mode,
            request=request,
            claimed=claimed,
            claim_signed=claim_signed,
            decision="accept" if person else "reject",
            reason=Reason.ERROR if matched and not person else verdict.reason,
            person=person.name if person else None,
            person_id=person.id if person else None,
            score=round(verdict.match.score, 4) if verdict.match else None,
            threshold=round(verdict.match.threshold, 4) if verdict.match else None,
            liveness=verdict.liveness if self.checks_liveness else "off",
            model=self.model,
            visit=visit,
            faces=faces,
            frames=verdict.frames,
            latency_ms=max(0, round(latency_s * 1000)),
            time=now,
            expires=now + timedelta(seconds=self.valid_s),
        )
