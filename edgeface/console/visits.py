"""The Visits pages: who came, and teaching the door with a visit's picture."""

from dataclasses import replace
from functools import lru_cache, partial

from edgeface.console.backend import Backend
from edgeface.console.decisions import MOST_BADGES, choices, explained, why
from edgeface.console.enrolling import Enrolling
from edgeface.console.page import Body, Page, Refusal, in_worker
from edgeface.decision.records import Reason
from edgeface.gallery.log import LogFilter
from edgeface.gallery.people import Person
from edgeface.gallery.visits import StoredVisit
from edgeface.recognizer.crops import thumbnail
from edgeface.recognizer.visits import group_visits, offer_from_visit

PAGE_SIZE = 100  # a stranger's visits are grouped within a page
PICTURE_DAYS = (0, 1, 7, 30)


@lru_cache(4)  # an open page asks again every second
def _grouped(backend: Backend, visits: tuple[StoredVisit, ...]) -> list[list[StoredVisit]]:
    if sum(visit.has_picture and not visit.person_id for visit in visits) < 2:
        return [[visit] for visit in visits]  # without loading the networks
    return group_visits(backend.visits, backend.engine.extractor, visits)


class VisitsPage(Page):
    section = "visits"

    @in_worker
    def get(self) -> Body:
        backend, roster = self.backend, self.backend.roster()
        asked = {name: self.query(name) for name in ("outcome", "person")}
        found = backend.visits.read(
            PAGE_SIZE + 1,
            before=self.query("before") or None,
            person_id=asked["person"] or None,
            outcome=asked["outcome"] or None,
        )
        visits = found[:PAGE_SIZE]
        unknown = LogFilter(reason=Reason.NOT_ENROLLED, device=backend.device)
        claims = explained(backend, backend.log.page(unknown, roster, size=MOST_BADGES).entries)
        return self.show_current(
            "visits.html",
            "visits_now.html",
            groups=_grouped(backend, tuple(visits)),
            older=visits[-1].id if len(found) > PAGE_SIZE else None,
            asked=asked,
            roster=roster,
            why=partial(why, self.backend),
            claims=[*{each["badge"]: each for each in claims[::-1] if each["badge"]}.values()][
                ::-1
            ],
            days=(days := backend.visits.picture_days()),
            day_choices=sorted({*PICTURE_DAYS, days}),
            set_in_config=backend.visits.days_are_configured,
            following=backend.gallery.following(),
        )

    @in_worker
    def post(self) -> Body:
        if not (days := self.form("days")[:9]).isdecimal():
            raise Refusal(400, "Nothing was changed", "Choose a number of days.")
        self.backend.visits.choose_picture_days(int(days))
        on = "Pictures are kept from the next visit on."
        self.tell(on if int(days) else "No pictures are kept, and the earlier ones are erased.")
        return self.go_to("/visits")


class VisitPage(Enrolling):
    section = "visits"

    @in_worker
    def get(self, visit_id: str) -> Body:
        visit = self.backend.visits.get(visit_id)
        return self.show(
            "visit.html",
            visit=visit,
            roster=self.backend.roster(),
            why=partial(why, self.backend),
            following=self.backend.gallery.following(),
            **choices(self, visit.person_id),
        )

    @in_worker
    def post(self, visit_id: str) -> Body:
        backend, whom = self.backend, self.whom()
        offer = offer_from_visit(backend.visits, backend.engine.extractor, visit_id)
        waiting = replace(self.waiting([offer], whom), visit_id=visit_id)
        if isinstance(whom, Person):
            return self.store_unless_refused(waiting)
        return self.go_to(self.desk.keep(waiting))  # a mistyped name must not let someone in


class VisitPicture(Page):
    @in_worker
    def get(self, visit_id: str) -> Body:
        return self.jpeg(thumbnail(self.backend.visits.face(visit_id)))


class DeleteVisit(Page):
    @in_worker
    def post(self, visit_id: str) -> Body:
        self.backend.visits.delete(visit_id)
        self.tell("The visit is deleted.")
        return self.go_to("/visits")
