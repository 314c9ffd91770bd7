"""Rows of results, and their form as Markdown."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]  # by column title; a title that ends in % heads fractions


def verdict(value: float, *, least: float | None = None, most: float | None = None) -> Row:
    """The columns that hold a figure to its target."""
    if least is not None:
        return {"target": f"≥ {least:g}", "met": bool(value >= least)}
    return {} if most is None else {"target": f"≤ {most:g}", "met": bool(value <= most)}


def cell(title: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    if not isinstance(value, float):
        return "" if value is None else str(value).replace("|", "\\|")
    if title.endswith("%"):
        return f"{100 * value:.0f}"
    if title == "error":
        return f"{value:.0e}" if value else "0"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(rows: Sequence[Row]) -> str:
    titles = list(dict.fromkeys(title for row in sorted(rows, key=len, reverse=True) for title in row))
    lines = [titles, ["---"] * len(titles), *([cell(title, row.get(title)) for title in titles] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
