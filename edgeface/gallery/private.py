"""# MOVED to edgeface.files."""

from edgeface.files import keep_private, make_state_dir

__all__ = ["keep_private", "make_state_dir"]
