"""Put a section's table into its page, and draw the plot of all ratios."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.bench import Ratio, Row, rounded

_MET, _MISSED = "#0072B2", "#D55E00"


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

    new = [cell for row in rows for cell in row.values() if isinstance(cell, Ratio)]
    if new:
        record = docs / "figures" / "speed.csv"
        sections = dict(list(pd.read_csv(record).groupby("section", sort=False)))
        sections[section] = pd.DataFrame(new).astype({"target": float}).assign(section=section)
        in_page_order = sorted(sections, key=lambda name: updated.find(f"<!-- {name} -->"))
        ratios = pd.concat(map(sections.get, in_page_order))[["section", *Ratio._fields]]
        ratios.to_csv(record, index=False, float_format="%.4g")
        _plot(ratios, record.with_suffix(".png"))


def _plot(ratios: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 1.2 + 0.24 * ratios["is_speed_up"].value_counts().max()))
    figure.set_layout_engine("constrained")
    panels = {
        True: "Times as fast as the peer\n(longer is better)",
        False: "Cost over its yardstick\n(shorter is better)",
    }
    for ax, (is_speed_up, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        own = ratios[ratios["is_speed_up"] == is_speed_up]
        base = 1 if is_speed_up else 0
        for ratio in map(Ratio._make, own[list(Ratio._fields)].itertuples(index=False)):
            colour = _MISSED if ratio.is_missed or ratio.value < base else _MET
            ax.barh(ratio.label, ratio.value - base, left=base, color=colour)
            end = np.nanmax([ratio.value, ratio.target, base]), ratio.label
            ax.annotate(rounded(ratio.value), end, (4, 0), textcoords="offset points", va="center")
        ax.scatter(own["target"], own["label"], marker="|", s=150, color="black")
        ax.set(xlabel=title, xscale="log" if is_speed_up else "linear", ylim=(len(own), -1))
        ax.xaxis.set_major_formatter("{x:,.10g}")
        ax.use_sticky_edges = not is_speed_up  # a loss runs to the left of its base
        ax.margins(x=0.15)
        ax.spines[["top", "right"]].set_visible(False)
    key = "Black marks are targets. An orange bar misses its target, or loses to the peer."
    figure.suptitle(key, fontsize="medium")
    figure.savefig(path, dpi=100)
