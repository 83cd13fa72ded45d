"""What a user can choose about an evaluation."""

from typing import Literal

from pydantic import Field

from edgeface.options import Options


class EvaluationOptions(Options):
    protocol: Literal["model", "splits", "paper"] | None = Field(
        None,
        description="Test a model file, train and test on disjoint people, or repeat the paper's "
        "experiment. Default: splits if a flag asks for training, else model.",
    )
    splits: int | None = Field(
        None, ge=1, le=100, description="Splits to average. Default: 10, or 1 past 100 people."
    )
    train_people: int | None = Field(
        None, ge=2, description="People with several photos who train. Default: half of them."
    )
    gallery: str = Field(
        "*",
        max_length=255,
        description="A pattern for the file names that may go in the gallery, such as '*front*'.",
    )
    gallery_photos: int = Field(
        1, ge=1, le=100, description="The first this many such photos of a person are enrolled."
    )
    include_seen: bool = Field(
        False, description="Keep the people whom the model was trained on. It flatters the model."
    )
