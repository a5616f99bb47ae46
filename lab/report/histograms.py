"""Histograms of the BER for right and wrong images, with the threshold between them."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from numpy.typing import NDArray

from lab.report.drawing import RIGHT, WRONG, Plot, add_legend, column_figure, numbered, render_plot
from lab.report.pooled import PooledResults
from lab.scoring.summary import Summary
from lab.tables.output.table import format_cell


def histograms(parts: Sequence[PooledResults]) -> Iterator[Plot]:
    for number, part in enumerate((part for part in parts if part.cell.decoded), 1):
        cell, histogram = part.cell, part.wrong_pairs.histogram
        summary, bits = cell.summary, cell.results.method.message_bits
        # Each bin spans a whole number of bits, or some would hold more values than others.
        step = max(bits // 128, 1)
        starts = np.arange(0, bits + step + 1, step)
        edges = 100 * (starts - 0.5) / bits
        right = np.histogram(cell.bers, edges)[0]
        wrong = np.histogram(list(histogram), starts, weights=list(histogram.values()))[0]
        records = [
            part.record
            | {
                "ber_from": 100 * int(start) / bits,
                "ber_to": 100 * min(int(start) + step - 1, bits) / bits,
                "right_pairs": int(right_pairs),
                "wrong_pairs": int(wrong_pairs),
                "threshold": summary.threshold,
                "threshold_given": summary.threshold_given,
            }
            for start, right_pairs, wrong_pairs in zip(starts[:-1], right, wrong, strict=True)
        ]
        unmarked = " or of unmarked ones" if summary.unmarked else ""
        yield render_plot(
            _histogram(summary, edges, right, wrong),
            numbered("histogram", number),
            f"Method {cell.results.label}; {part.photos}: the BER of each key with its own photo, "
            f"and with photos of other covers{unmarked}, over all poses, conditions and devices. "
            f"The closest wrong image is at {format_cell(summary.closest_wrong)}%.",
            records,
        )


def _histogram(
    summary: Summary, edges: NDArray[np.float64], right: NDArray[np.int64], wrong: NDArray[np.int64]
) -> Figure:
    figure = column_figure(1.9)
    axes = figure.subplots()
    axes.stairs(right, edges, fill=True, color=RIGHT, alpha=0.75)
    axes.stairs(wrong, edges, fill=True, color=WRONG, alpha=0.75)
    failed = f", {summary.failed:,} failed" if summary.failed else ""
    labels = [f"right image (n = {summary.n:,}{failed})", f"wrong ({summary.wrong_pairs:,} pairs)"]
    if summary.threshold is not None:
        axes.axvline(summary.threshold, color="black", linestyle="--", linewidth=1)
        given = " (given)" if summary.threshold_given else ""
        labels.append(f"threshold {format_cell(summary.threshold)}%{given}")
    # The rare pair near the threshold is what matters, and a linear scale would hide it.
    axes.set(yscale="log", xlabel="BER (%)", ylabel="count")
    highest = max(edges[1:][right + wrong > 0].max(), summary.threshold or 0)
    axes.set_xlim(edges[0] - 1, max(60, highest + 3))
    axes.set_ylim(0.6, max(12, axes.get_ylim()[1]))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    add_legend(figure, [*axes.patches, *axes.lines], labels)
    return figure
