"""What a soak test recorded, and whether the daemon kept its promises. Times are Unix seconds."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

DEADLINE_S = 5  # for a claim's answer, to be back after the broker, and to report a dead camera
CAMERA_BACK_S = 10
PIPELINE_S = 0.5  # from handing a frame to the encoder until the daemon has it
RECENT_S = 2  # how old the face behind a watching accept may be
REMOVAL_S, SITE_REMOVAL_S = 1, 2
WATCHDOG_S = 5
FLAT = {"memory_mb": 5, "threads": 0, "handles": 0}  # growth allowed


@dataclass
class Record:
    shown: list = field(default_factory=list)  # time, person
    claims: list = field(default_factory=list)  # request, sent, person, in_view, expires
    faults: list = field(default_factory=list)  # lane, name, start, end, camera (its state at 5 s)
    enrolments: list = field(default_factory=list)  # id, person, start, end (None while it lasts)
    heard: list = field(default_factory=list)  # decisions, each with `arrived`
    logged: list = field(default_factory=list)
    samples: list = field(default_factory=list)  # the keys of FLAT
    fed: list = field(default_factory=list)  # when the watchdog was
    health: dict = field(default_factory=dict)  # the last
    # The back door, which follows the front one.
    heard_at_back: list = field(default_factory=list)
    logged_at_back: list = field(default_factory=list)
    forwarded: list = field(default_factory=list)  # its decisions in the front door's log
    rosters: list = field(default_factory=list)  # each door's people at the end


def failures(record):
    checks = (_wrong, _late, _unanswered, _missing, _unreported, _growing, _idle)
    checks += (_wrong_at_back, site_apart)
    return [failure for check in checks for failure in check(record)]


def figures(record):
    answers = {decision["request"]: decision for decision in record.heard}
    due = [claim for claim in record.claims if _is_due_an_answer(record, claim)]
    waits = [answers[c["request"]]["arrived"] - c["sent"] for c in due if c["request"] in answers]
    fair = [answers.get(claim["request"], {}).get("reason") for claim in _fair_claims(record)]
    return {
        "faults": dict(Counter(fault["name"] for fault in record.faults)),
        "enrolments": len(record.enrolments),
        "removals": sum(each["end"] is not None for each in record.enrolments),
        "claims from the reader": len(record.claims),
        "of those, due an answer": len(due),
        "slowest answer, s": round(max(waits, default=0), 2),
        "members' own claims in calm": dict(Counter(fair)),
        "decisions logged": len(record.logged),
        "decisions heard": len(record.heard),
        "reasons": dict(Counter(decision["reason"] for decision in record.logged)),
        "accepts that a frozen broker held past `expires`": len(_expired_accepts(record)),
        "longest gap in the frame loop, s": round(_longest_gap(record), 2),
        "the back door's accepts heard": len(_accepts_at_back(record)),
        "its decisions, and those in the source's log": (
            len(record.logged_at_back),
            len(record.forwarded),
        ),
        "early and late": {name: _early_and_late(record, name) for name in FLAT},
        "counts": record.health["counts"],
    }


def _seconds(stamp):
    return datetime.fromisoformat(stamp).timestamp()


def _during(record, start, end, *names):
    return any(
        {fault["lane"], fault["name"]} & set(names)
        and fault["start"] < end
        and start < fault["end"]
        for fault in record.faults
    )


def _wrong(record):
    enrolments = {each["id"]: each for each in record.enrolments}
    claims = {claim["request"]: claim for claim in record.claims}
    requests = {decision["id"]: decision["request"] for decision in record.heard}
    for accept in (decision for decision in record.logged if decision["decision"] == "accept"):
        at, who = _seconds(accept["time"]), enrolments[accept["person_id"]]
        since = at - RECENT_S
        if accept["mode"] == "verify":
            since = at - accept["latency_ms"] / 1000 - PIPELINE_S
            # Erasing someone takes their requests out of the log.
            request = accept["request"] or requests.get(accept["id"])
            is_untraceable = request is None and who["end"]
            if not is_untraceable and claims.get(request, {}).get("person") != who["person"]:
                yield f"wrong: accepted someone who was not claimed: {accept}"
        if not any(since <= time <= at and seen == who["person"] for time, seen in record.shown):
            yield f"wrong: accepted someone who was not in view: {accept}"
        if at > (who["end"] or math.inf) + REMOVAL_S:
            yield f"wrong: accepted someone who had been removed: {accept}"
    visits = Counter(
        decision["visit"]
        for decision in record.logged
        if (decision["mode"], decision["decision"]) == ("identify", "accept")
    )
    yield from (f"wrong: visit {visit} was accepted twice" for visit, n in visits.items() if n > 1)


def _accepts_at_back(record):
    return [decision for decision in record.heard_at_back if decision["decision"] == "accept"]


def _wrong_at_back(record):
    enrolments = {each["id"]: each for each in record.enrolments}
    if not _accepts_at_back(record):
        yield "idle: the back door accepted nobody"
    for accept in _accepts_at_back(record):
        at, who = _seconds(accept["time"]), enrolments[accept["person_id"]]
        if who["person"] not in (
            seen for time, seen in record.shown if at - RECENT_S <= time <= at
        ):
            yield f"wrong: the back door accepted someone who was not in view: {accept}"
        # A source that cannot publish holds a change back, and needs a moment afterwards.
        removed = who["end"] or math.inf
        held_back = _during(record, at - DEADLINE_S, at, "broker_killed", "broker_frozen", "disk")
        if at > removed + SITE_REMOVAL_S and not held_back:
            yield f"wrong: the back door accepted someone who had been removed: {accept}"


def site_apart(record):
    front, back = record.rosters
    if front != back:
        yield f"apart: the doors end with different people: {front} and {back}"
    made, forwarded = (
        sorted(d["id"] for d in log) for log in (record.logged_at_back, record.forwarded)
    )
    if made != forwarded:
        yield f"apart: of the back door's {len(made)} decisions, the source has {len(forwarded)}"


def _expired_accepts(record):
    accepts = (decision for decision in record.heard if decision["decision"] == "accept")
    return [accept for accept in accepts if accept["arrived"] > _seconds(accept["expires"])]


def _late(record):
    expiries = {claim["request"]: claim["expires"] for claim in record.claims}
    for decision in record.logged:
        if decision["mode"] == "verify" and decision["latency_ms"] > DEADLINE_S * 1000:
            yield f"late: decided after the deadline: {decision}"
        expires = expiries.get(decision["request"]) or math.inf
        if decision["decision"] == "accept" and _seconds(decision["time"]) > expires:
            yield f"late: accepted an expired claim: {decision}"
    for accept in _expired_accepts(record):
        # What is already in the socket cannot be called back, which is why `expires` exists.
        if not _during(record, _seconds(accept["time"]), accept["arrived"], "broker_frozen"):
            yield f"late: an accept arrived after it expired: {accept}"
    if _longest_gap(record) > WATCHDOG_S:
        yield f"late: the frame loop stood still for {_longest_gap(record):.1f} s"


def _is_due_an_answer(record, claim):
    start, end = claim["sent"] - DEADLINE_S, claim["sent"] + DEADLINE_S
    return not _during(record, start, end, "broker_killed", "broker_frozen", "flood_of_claims")


def _unanswered(record):
    arrivals = defaultdict(list)
    for decision in record.heard:
        arrivals[decision["request"]].append(decision["arrived"])
    for claim in record.claims:
        waits = [arrived - claim["sent"] for arrived in arrivals[claim["request"]]]
        if len(waits) > 1:
            yield f"wrong: answered twice: {claim}"
        if _is_due_an_answer(record, claim) and min(waits, default=math.inf) > DEADLINE_S:
            yield f"late: no answer in time: {claim}, {waits}"


def _missing(record):
    logged = Counter(decision["id"] for decision in record.logged)
    yield from (f"missing from the log: {d}" for d in record.heard if d["id"] not in logged)
    made = record.health["counts"]["accepts"] + record.health["counts"]["rejects"]
    if not made == len(logged) == len(record.logged):
        yield f"missing from the log: {made} decisions were made and {len(record.logged)} logged"


def _unreported(record):
    for fault in record.faults:
        if fault["lane"] == "camera" and fault["camera"] not in (None, "down", "frozen"):
            yield f"unreported: health said nothing of {fault}"


def _early_and_late(record, name):
    """Medians of the second fifth of the run and of the last."""
    values = [sample[name] for sample in record.samples]
    fifth = max(len(values) // 5, 1)
    return round(median(values[fifth : 2 * fifth]), 1), round(median(values[-fifth:]), 1)


def _growing(record):
    for name, allowed in FLAT.items():
        early, late = _early_and_late(record, name)
        if late > early + allowed:
            yield f"growing: {name} went from {early} to {late}"


def _fair_claims(record):
    """A member in view claims their own name, and the camera and the broker have had time."""
    permanent = {each["person"] for each in record.enrolments if each["start"] is None}
    return [
        claim
        for claim in record.claims
        if claim["person"] == claim["in_view"] in permanent
        and _is_due_an_answer(record, claim)
        and not _during(record, claim["sent"] - CAMERA_BACK_S, claim["sent"] + DEADLINE_S, "camera")
    ]


def _idle(record):
    """A daemon that rejects everybody would pass every other check."""
    accepted = {d["request"] for d in record.heard if d["decision"] == "accept"}
    fair = _fair_claims(record)
    let_in = sum(claim["request"] in accepted for claim in fair)
    if not fair or let_in < 0.9 * len(fair):
        yield f"idle: only {let_in} of {len(fair)} fair claims were accepted"


def _longest_gap(record):
    return max(later - sooner for sooner, later in zip(record.fed, record.fed[1:], strict=False))
