"""What must happen to the state folder on time, whether or not anyone comes to the door."""

from datetime import UTC, datetime

from edgeface.gallery.log import DecisionLog
from edgeface.gallery.options import GalleryOptions
from edgeface.gallery.restoring import finish_interrupted
from edgeface.gallery.store import Gallery
from edgeface.gallery.visits import VisitLog


def prune(gallery: Gallery, options: GalleryOptions) -> None:
    """Delete old decisions, visits and pictures, and finish erasures. It writes only if need be."""
    now = datetime.now(UTC)
    VisitLog(gallery.state_dir, options).prune(now)
    DecisionLog(gallery.state_dir, options).prune(now)
    finish_interrupted(gallery)
