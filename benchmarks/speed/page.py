"""Put a section's table into its page, and draw the plot of all speed-ups."""

import re
from pathlib import Path

import pandas as pd

from benchmarks.speed.bench import Row, SpeedUp, rounded

_FASTER, _SLOWER = "#0072B2", "#D55E00"


def table(rows: list[Row]) -> str:
    """Markdown, with the first column to the left and the others to the right."""
    names = list({name: None for row in rows for name in row})
    lines = [names, ["---", *["---:"] * (len(names) - 1)]]
    lines += [[str(row.get(name, "")) for name in names] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def update(docs: Path, section: str, text: str, rows: list[Row]) -> None:
    """Replace what stands between the section's markers, and its ratios in the plot."""
    markers = re.compile(rf"(<!-- {section} -->).*?(<!-- /{section} -->)", re.S)
    (page,) = (own for own in docs.glob("*.md") if markers.search(own.read_text("utf-8")))
    updated = markers.sub(lambda old: f"{old[1]}\n{text}\n{old[2]}", page.read_text("utf-8"))
    page.write_text(updated, "utf-8")

    new = [cell for row in rows for cell in row.values() if isinstance(cell, SpeedUp)]
    if new:
        record = docs / "figures" / "speed.csv"
        sections = dict(list(pd.read_csv(record).groupby("section", sort=False)))
        sections[section] = pd.DataFrame(new).assign(section=section)
        in_page_order = sorted(sections, key=lambda name: updated.find(f"<!-- {name} -->"))
        ratios = pd.concat(map(sections.get, in_page_order))[["section", *SpeedUp._fields]]
        ratios.to_csv(record, index=False, float_format="%.4g")
        _plot(ratios, record.with_suffix(".png"))


def _plot(ratios: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1 + 0.22 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    for label, value in zip(ratios["label"], ratios["value"], strict=True):
        ax.barh(label, value - 1, left=1, color=_FASTER if value > 1 else _SLOWER)
        place = max(value, 1), label
        ax.annotate(rounded(value), place, (4, 0), textcoords="offset points", va="center")
    ax.set(xlabel="Times as fast as the peer", xscale="log", ylim=(len(ratios), -1))
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.use_sticky_edges = False  # a loss runs to the left of 1
    ax.margins(x=0.12)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
