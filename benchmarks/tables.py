"""Results as the docs show them."""

from collections.abc import Iterable, Sequence

from scipy.stats import beta


def rare(count: int, of: int) -> str:
    """With the one-sided 95% bound."""
    return f"{count:,} / {of:,} (< {beta.ppf(0.95, count + 1, of - count):.1e})"


def print_markdown(title: str, headings: str, rows: Iterable[Sequence[str]]) -> None:
    """`headings` are separated by `|`. Each row is printed as soon as it is measured."""
    print(f"\n## {title}\n")
    _print_row(headings.split("|"))
    _print_row(["---"] * len(headings.split("|")))
    for row in rows:
        _print_row(row)


def _print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
