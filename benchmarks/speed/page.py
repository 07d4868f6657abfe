"""Put a section's table into its page, and draw the plot of all ratios."""

import re
from pathlib import Path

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
        ratios = pd.concat(sections.values())[["section", *Ratio._fields]]
        ratios.to_csv(record, index=False, float_format="%.4g")
        _plot(ratios, record.with_suffix(".png"))


def _plot(ratios: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 1.2 + 0.24 * ratios["is_speed_up"].value_counts().max()))
    figure.set_layout_engine("constrained")
    panels = {
        True: "Times as fast as the peer (longer is better)",
        False: "Cost over its yardstick (shorter is better)",
    }
    for ax, (is_speed_up, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        own = ratios[ratios["is_speed_up"] == is_speed_up].drop(columns="section")
        colours = [_MISSED if Ratio(*row).is_missed else _MET for row in own.itertuples(False)]
        bars = ax.barh(
            own["label"], own["value"] - is_speed_up, left=is_speed_up * 1, color=colours
        )
        ax.scatter(own["target"], own["label"], marker="|", s=150, color="black", label="target")
        for bar, value, target in zip(bars, own["value"], own["target"].fillna(0), strict=True):
            place = max(value, target, is_speed_up), bar.get_center()[1]
            ax.annotate(rounded(value), place, (4, 0), textcoords="offset points", va="center")
        ax.set(xlabel=title, xscale="log" if is_speed_up else "linear", ylim=(len(own), -1))
        ax.margins(x=0.15)
        ax.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Black marks are targets. Orange bars miss theirs.", fontsize="medium")
    figure.savefig(path, dpi=100)
