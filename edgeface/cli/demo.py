"""`edgeface demo`."""

from typing import Annotated

from typer import Exit, Option


def demo(
    classic: Annotated[
        bool, Option("--classic", help="Show the set-up that needs no weights, only OpenCV 4.")
    ] = False,
) -> None:
    """Train, enrol and run the daemon on public faces. Your own gallery is not touched."""
    from edgeface.demo.show import show

    raise Exit(0 if show(classic) else 1)
