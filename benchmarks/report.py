"""Rewrite the tables and the chart of docs/performance.md from the results of one run."""

import argparse
import json
import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.tables import Row, cell, markdown

Tables = dict[str, list[Row]]

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
MARKED = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
BARS = {"default x": ("by default", "#9ecae1"), "prepared x": ("after prepare", "#2171b5")}


def rewrite(text: str, tables: Tables) -> str:
    """A table that the run lacks is emptied, so that the page never mixes runs."""

    def fill(match: re.Match[str]) -> str:
        rows = tables.get(match[2])
        return f"{match[1]}\n{markdown(rows) if rows else 'Not measured.'}\n\n{match[3]}"

    return MARKED.sub(fill, text)


def summary(tables: Tables) -> list[Row]:
    """For each table, how many targets were met, and the rows that were not."""
    rows = []
    for name, table in tables.items():
        held = [row for row in table if "met" in row or "failed" in row or row.get("right") is False]
        missed = [row["name"] for row in held if not (row.get("met") and row.get("right", True))]
        if held:
            more = f" and {len(missed) - 4} more" if len(missed) > 4 else ""
            met = f"{len(held) - len(missed)} of {len(held)}"
            rows.append({"table": name, "targets met": met, "missed": "; ".join(missed[:4]) + more})
    return rows


def draw_chart(tables: Tables, path: Path) -> None:
    rows = [row for row in tables.get("graphs", []) if "default x" in row]
    figure = Figure(figsize=(8, 1.4 + 0.42 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for shift, (column, (label, colour)) in zip((-0.2, 0.2), BARS.items(), strict=True):
        if bars := {place + shift: row[column] for place, row in enumerate(rows) if column in row}:
            drawn = axes.barh(list(bars), list(bars.values()), 0.4, label=label, color=colour)
            labels = [cell(column, value) for value in bars.values()]
            axes.bar_label(drawn, labels, padding=3, fontsize=8, bbox={"color": "white", "pad": 0})
    places = range(len(rows))
    targets = [float(row["target"].split()[-1]) for row in rows]
    axes.scatter(targets, places, marker="|", s=520, linewidths=2, color="#d94801", label="target")
    axes.axvline(1, color="grey", linestyle=":", label="TF.js")
    axes.set_yticks(places, [row["name"] for row in rows])
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("times as fast as TF.js WebGL at its best flags")
    axes.set_title(tables["machine"][0]["renderer"], fontsize=10)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, markerscale=0.5)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pixelops"}):
        figure.savefig(path, metadata={"Date": None})


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("results", type=Path, metavar="RESULTS.json", help="from `python -m benchmarks --json`")
    parser.add_argument("llvmpipe", type=Path, nargs="?", metavar="LLVMPIPE.json", help="a run on llvmpipe")
    parser.add_argument("--page", type=Path, default=PAGE, help="the page to rewrite; the chart goes beside it")
    args = parser.parse_args(arguments)
    tables: Tables = {}
    for prefix, path in (("", args.results), ("llvmpipe-", args.llvmpipe)):
        if path:
            results = json.loads(path.read_text())
            if results["quick"]:
                parser.error(f"{path} is from a --quick run, whose sizes the targets do not apply to")
            tables |= {prefix + name: rows for name, rows in results["tables"].items()}
    if "graphs" in tables:
        draw_chart(tables, args.page.with_suffix(".svg"))
    text = rewrite(args.page.read_text("utf-8"), tables | {"summary": summary(tables)})
    args.page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
