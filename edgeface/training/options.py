"""What a user can choose about training. `None` leaves the choice to `fit.with_defaults`."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from edgeface.options import Options
from edgeface.vision.options import DetectorName, FaceSpaceName

Say = Callable[[str], None]  # hears of progress
SvmName = Literal["c", "nu", "one-class"]
KernelName = Literal["rbf", "gaussian", "linear", "polynomial", "sigmoid", "potential"]
Scaling = Literal["none", "standard", "range"]
Differences = Literal["signed", "absolute", "one-way"]

KERNEL_PARAMETERS = {
    "rbf": {"gamma"},
    "gaussian": {"sigma"},
    "linear": set(),
    "polynomial": {"gamma", "degree", "coefficient"},
    "sigmoid": {"gamma", "coefficient"},
    "potential": {"sigma"},
}
SVM_PARAMETERS = {"c": {"cost", "same_weight"}, "nu": {"nu"}, "one-class": {"nu"}}


def quiet(_: str) -> None:
    """Says nothing."""


class TrainingOptions(Options):
    face_space: FaceSpaceName = Field(default="sface", description="How a face becomes a vector.")
    detector: DetectorName = Field(default="yunet", description="What finds the faces.")
    components: int | None = Field(
        default=None, ge=1, le=1024, description="Eigenfeatures to keep."
    )
    scaling: Scaling | None = Field(
        default=None, description="Divide each eigenfeature by nothing, its deviation or its range."
    )
    length: Literal["unit", "free"] = Field(
        default="unit", description="Whether each face's scaled features are brought to length 1."
    )
    svm: SvmName = Field(
        default="c", description="C-SVC, nu-SVC, or one-class on same-person pairs alone."
    )
    kernel: KernelName = Field(default="rbf", description="The SVM's kernel.")
    differences: Differences | None = Field(
        default=None,
        description="Learn from d and -d (signed), from |d|, or from d alone (one-way).",
    )
    cost: float | None = Field(
        default=None, ge=1e-6, le=1e6, description="C-SVC: the price of an error."
    )
    same_weight: float | None = Field(
        default=None,
        ge=1e-3,
        le=1e3,
        description="C-SVC: multiplies the cost for same-person pairs.",
    )
    nu: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="nu-SVC and one-class: the largest share of margin errors.",
    )
    gamma: float | None = Field(
        default=None,
        ge=1e-9,
        le=1e3,
        description="The scale of the rbf, polynomial and sigmoid kernels.",
    )
    sigma: float | None = Field(
        default=None,
        ge=0.025,
        le=1e4,
        description="The width of the gaussian and potential kernels.",
    )
    degree: int | None = Field(
        default=None, ge=1, le=10, description="The polynomial kernel's degree."
    )
    coefficient: float | None = Field(
        default=None,
        ge=-100,
        le=100,
        description="The constant in the polynomial and sigmoid kernels.",
    )
    tolerance: float = Field(
        default=1e-3, ge=1e-8, le=0.5, description="The solver stops at this gradient."
    )
    same_pairs: int | None = Field(
        default=None, ge=1, description="The most same-person pairs to use."
    )
    different_pairs: int | None = Field(
        default=None, ge=1, description="The most different-person pairs to use."
    )
    chunk_pairs: int = Field(
        default=3000,
        ge=10,
        le=20_000,
        description="C-SVC: pairs brought in by each round of training.",
    )
    search: bool = Field(
        default=False,
        description="Choose the parameters left open by cross-validation over people.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Fixes every random choice.")

    @property
    def parameters(self) -> set[str]:
        """The names of the parameters that this SVM and kernel have."""
        return KERNEL_PARAMETERS[self.kernel] | SVM_PARAMETERS[self.svm]

    @property
    def shapes_the_model(self) -> bool:
        """Whether anything was chosen about the projection or the SVM."""
        return bool(self.model_fields_set - {"face_space", "detector", "seed"})

    @property
    def odd_kernel(self) -> bool:
        """Whether K(s, -d) = -K(s, d), apart from a constant."""
        if self.kernel == "polynomial":
            return self.degree == 1 or (self.coefficient == 0 and (self.degree or 2) % 2 == 1)
        return self.kernel == "linear" or (self.kernel == "sigmoid" and self.coefficient == 0)

    @field_validator("kernel", mode="before")
    @classmethod
    def _usual_name(cls, kernel: object) -> object:
        return {"poly": "polynomial", "neural": "sigmoid"}.get(str(kernel), kernel)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        every = set().union(*KERNEL_PARAMETERS.values(), *SVM_PARAMETERS.values())
        if idle := sorted(n for n in every - self.parameters if getattr(self, n) is not None):
            flags = " and ".join(f"--{name.replace('_', '-')}" for name in idle)
            raise ValueError(f"{flags} cannot be used with --svm {self.svm} --kernel {self.kernel}")
        if self.odd_kernel and self.differences in ("signed", "one-way"):
            raise ValueError(
                f"this {self.kernel} kernel cannot separate faces on signed differences, because "
                "both classes lie evenly around zero. Use --differences absolute"
            )
        from edgeface.vision.spaces import FACE_SPACES  # OpenCV is slow to import

        fitting = [name for name, space in FACE_SPACES.items() if self.detector in space.detectors]
        if self.face_space not in fitting:
            raise ValueError(f"the {self.detector} needs --face-space {' or '.join(fitting)}")
        return self
