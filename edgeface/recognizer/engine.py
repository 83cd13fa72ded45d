"""Builds the parts that recognise faces. Whoever calls it hands on only those that are needed."""

from dataclasses import dataclass

from edgeface.gallery.store import Gallery
from edgeface.model.file import Model
from edgeface.recognizer.enrolment import Enroller
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.recognizer.operating_point import OperatingPoint
from edgeface.recognizer.templates import TemplateReader
from edgeface.settings import Settings
from edgeface.vision.networks import Networks
from edgeface.vision.spaces import face_space


@dataclass(frozen=True)
class Engine:
    model: Model
    operating_point: OperatingPoint
    networks: Networks
    extractor: FeatureExtractor
    gallery: Gallery
    templates: TemplateReader
    enroller: Enroller


def open_engine(
    settings: Settings, download: bool = False, *, origin: str = "python", all_cores: bool = False
) -> Engine:
    """`origin` goes into the gallery's history. `all_cores` suits one face at a time."""
    model, networks = Model(settings.model), Networks(settings, download, all_cores)
    weights = face_space(model.face_space).needs(model.detector)
    model.require_weights({each.file: each.digests for each in weights})
    networks.prepare(weights)
    extractor, gallery = FeatureExtractor(model, networks), Gallery(settings.state_dir, origin)
    _ = extractor.space  # opened now, and not by each thread of a batch
    templates = TemplateReader(gallery, extractor)
    enroller = Enroller(gallery, extractor, templates)
    operating_point = OperatingPoint(model, settings)
    return Engine(model, operating_point, networks, extractor, gallery, templates, enroller)
