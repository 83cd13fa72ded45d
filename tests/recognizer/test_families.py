"""Enrolment's checks on children, whom the face network puts close together."""

import csv

import pytest

from edgeface import load_settings
from edgeface.recognizer.engine import open_engine
from edgeface.recognizer.enrolment import Draft
from edgeface.recognizer.offers import offers_from_photos
from edgeface.training.shipped import part_of

CHILDREN = 30


@pytest.mark.parametrize("age", ["0-2", "3-9"])
def test_a_class_can_be_enrolled_and_a_wrong_childs_photo_is_caught(data_dir, weights_dir, age):
    with (data_dir / "fairface/labels.csv").open() as labels:
        names = [row["file"] for row in csv.DictReader(labels) if row["age"] == age]
    files = [data_dir / "fairface" / name for name in names if part_of(name) == "test"]
    engine = open_engine(load_settings())
    offers = offers_from_photos(engine.extractor, files[: 4 * CHILDREN])
    clear = [offer for offer in offers if not offer.advice]
    drafts = [Draft([offer], name=f"child {n}") for n, offer in enumerate(clear[:CHILDREN])]
    children = [each.person for each in engine.enroller.store_all(drafts)]
    assert [bool(child) for child in children] == [True] * CHILDREN
    caught = [
        not engine.enroller.review(Draft([offer], child.id)).complete
        for child in children
        for offer in clear[CHILDREN : CHILDREN + 10]
    ]
    assert len(caught) == 10 * CHILDREN
    assert sum(caught) >= 0.98 * len(caught)
