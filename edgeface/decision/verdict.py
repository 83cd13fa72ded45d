"""The ruling on one face's evidence, the same for a photo and for the frames of an attempt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from math import isfinite
from statistics import fmean
from statistics import mode as mode_of

from edgeface.decision.moment import Member, Members
from edgeface.decision.records import Evidence, Liveness, Match, Mode, Reason

LIVE_FROM = 0.3  # attacks score near 0, while a few real faces score under 0.5
CLEARLY_LIVE = 0.8
CLEARLY_NEARER = 1.25  # in width; a face this much wider is a fifth nearer


@dataclass(frozen=True)
class Verdict:
    reason: Reason
    match: Match | None = None  # the mean over the looks
    liveness: Liveness | None = None
    frames: int = 0
    matched: bool = False  # the face is that of `match`, whether or not it is let in
    unlike_anyone: bool = False  # seen well, and clearly short of every member
    someone_else: str | None = None  # on a claim: another member whom the face matches
    person: Member | None = None  # set by `admit` alone, and needed for an accept


def judge(mode: Mode, looks: Sequence[Evidence]) -> Verdict:
    """Most looks must both match and be live, and the mean must reach the threshold. A tie does."""
    if not looks:
        return Verdict(Reason.NO_FACE)
    if not all(map(_is_finite, looks)):
        return Verdict(Reason.ERROR, frames=len(looks))
    matches = _matches(mode, looks)
    if not matches:
        return Verdict(Reason.NOT_ENROLLED, frames=len(looks), unlike_anyone=_unlike_anyone(looks))
    reason = _reason(mode, looks, matches)
    liveness: Liveness = "off" if any(look.live is None for look in looks) else "passed"
    mean = Match(
        matches[0].person_id,
        fmean(match.score for match in matches),
        fmean(match.threshold for match in matches),
    )
    liveness = "failed" if reason is Reason.NOT_LIVE else liveness
    matched, best = _reaches(matches), _matches("identify", looks)
    other = best[0].person_id if best and not matched and _reaches(best) else None
    return Verdict(reason, mean, liveness, len(looks), matched, _unlike_anyone(looks), other)


def admit(
    verdict: Verdict, members: Members, now: datetime, clock_set: bool, door: str | None = None
) -> Verdict:
    """Name the matched person, if they are still enrolled and may come in here and now."""
    if verdict.reason is not Reason.MATCH or verdict.match is None:
        return verdict
    person = members.by_id(verdict.match.person_id)
    refusal = person.access.refusal(now, clock_set, door) if person else Reason.NOT_ENROLLED
    return replace(verdict, reason=refusal) if refusal else replace(verdict, person=person)


def support(mode: Mode, looks: Sequence[Evidence]) -> list[bool]:
    """For each look, whether it is live and matches the one person whom the looks point to."""
    matches = _matches(mode, looks)
    return [_is_live(look) and m.margin >= 0 for look, m in zip(looks, matches, strict=False)]


def is_clear(mode: Mode, look: Evidence) -> bool:
    """Whether this look alone is an accept with room to spare, in both match and liveness."""
    verdict = judge(mode, [look])
    if verdict.reason is not Reason.MATCH or not verdict.match:
        return False
    clearly_live = look.live is None or look.live >= CLEARLY_LIVE
    return clearly_live and verdict.match.margin >= look.clear_lead


def prominent(boxes: Sequence[Sequence[float]]) -> int | None:
    """The index of the clearly nearest of these (x, y, width, height) boxes, if there is one."""
    sizes = sorted(((box[2] * box[3], index) for index, box in enumerate(boxes)), reverse=True)
    if not sizes or (len(sizes) > 1 and sizes[0][0] < sizes[1][0] * CLEARLY_NEARER**2):
        return None
    return sizes[0][1]


def _reason(mode: Mode, looks: Sequence[Evidence], matches: Sequence[Match]) -> Reason:
    live = [_is_live(look) for look in looks]
    margins = [match.margin for match in matches]
    # Liveness comes first, so that the holder of a photo does not learn whether it matches.
    if not _most(live):
        return Reason.NOT_LIVE
    if not _reaches(matches):
        return mode_of([look.handicap for look in looks]) or Reason.NO_MATCH
    # A look that is not live may count against a match, never for it.
    earned = [m if alive else min(m, 0) for m, alive in zip(margins, live, strict=True)]
    if not _most(support(mode, looks)) or sum(earned) < 0:
        return Reason.NOT_LIVE
    return Reason.AMBIGUOUS if _has_rival(mode, looks, matches) else Reason.MATCH


def _reaches(matches: Sequence[Match]) -> bool:
    margins = [match.margin for match in matches]
    return _most([margin >= 0 for margin in margins]) and sum(margins) >= 0


def _unlike_anyone(looks: Sequence[Evidence]) -> bool:
    short = [all(m.margin < -look.clear_lead for m in look.ranked) for look in looks]
    return all(short) and _most([not look.handicap for look in looks])


def _has_rival(mode: Mode, looks: Sequence[Evidence], matches: Sequence[Match]) -> bool:
    leads = [
        match.score - max(others)
        for look, match in zip(looks, matches, strict=True)
        if (others := [m.score for m in look.ranked if m.person_id != match.person_id])
    ]
    if not leads:
        return False
    clear_lead = max(look.clear_lead for look in looks)
    return fmean(leads) < -clear_lead if mode == "verify" else fmean(leads) <= clear_lead


def _matches(mode: Mode, looks: Sequence[Evidence]) -> list[Match]:
    """One person's match in each look: the claimed person's, or the best candidate's."""
    if mode == "verify":
        claimed = [look.claimed for look in looks if look.claimed]
        one_person = len({match.person_id for match in claimed}) == 1
        return claimed if one_person and len(claimed) == len(looks) else []
    if not all(look.ranked for look in looks):
        return []
    candidates = dict.fromkeys(look.ranked[0].person_id for look in looks)
    return max(
        ([_match_of(person_id, look) for look in looks] for person_id in candidates),
        key=lambda matches: sum(match.score for match in matches),
        default=[],
    )


def _match_of(person_id: str, look: Evidence) -> Match:
    for match in look.ranked:
        if match.person_id == person_id:
            return match
    # Not among the best few, so the score is unknown. The look must count against them.
    last = look.ranked[-1]
    return Match(person_id, min(last.score, last.threshold) - 1, last.threshold)


def _is_live(look: Evidence) -> bool:
    return look.live is None or look.live >= LIVE_FROM


def _is_finite(look: Evidence) -> bool:
    matches = [*look.ranked, look.claimed] if look.claimed else look.ranked
    return all(map(isfinite, [look.clear_lead, look.live or 0, *(m.margin for m in matches)]))


def _most(votes: Sequence[bool]) -> bool:
    return 2 * sum(votes) > len(votes)
