"""The README's chart."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.timing import Row


def draw(rows: Sequence[Row], path: Path) -> None:
    shown = [row for row in reversed(rows) if row.headline]
    figure = Figure((8.5, 0.9 + 0.42 * len(shown)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.work.replace('`', '')}\nagainst {row.peer.partition(' (')[0]}" for row in shown]
    bars = axes.barh(labels, [row.ratio or 0 for row in shown], color="#2f7d5b")
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="#555555", linewidth=0.8)
    axes.set_xlabel("Times as fast as the peer, in the same run")
    axes.tick_params(axis="y", labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None})
