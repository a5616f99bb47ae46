"""Where the lens was told to be, against where the markers say that it was."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from captures.catalog import Catalog
from captures.catalog.runs import Run
from lab.report.drawing import Plot, finish, legible, series_style
from lab.report.measured_poses import Source, measured_poses
from lab.tables.labels import UNKNOWN

_AXES = (("pan", "°"), ("tilt", "°"), ("distance", "cm"))


def pose_plots(catalog: Catalog, runs: Sequence[Run]) -> list[Plot]:
    """One plot, or none if no pose was measured."""
    cameras = measured_poses(catalog, runs)
    if not cameras:
        return []
    figure = Figure((9.6, 3.2 + 0.17 * (len(cameras) // 3)), layout="constrained")
    panels = figure.subplots(1, 3)
    for number, rows in enumerate(cameras.values()):
        poses = np.array(rows, float)
        for axis, axes in enumerate(panels):
            _errors(axes, poses[:, axis], poses[:, 3 + axis], number)
    labels = [_label(source, len(rows)) for source, rows in cameras.items()]
    figure.legend(list(panels[0].lines), labels, loc="outside lower center", ncols=3)
    for axes, (name, unit) in zip(panels, _AXES, strict=True):
        if axes.dataLim.width == 0:
            axes.set_xticks([axes.dataLim.x0])
        axes.axhline(0, color="#888888", linewidth=0.8, zorder=0)
        reach = max(1, *map(abs, axes.get_ylim()))
        axes.set(xlabel=f"commanded {name} ({unit})", ylabel=f"measured − commanded ({unit})")
        axes.set_ylim(-reach, reach)
    title = f"Commanded against measured pose: {', '.join(run.name for run in runs)}"
    caption = "The pose that the markers gave, less the commanded one: the median and the range."
    if not all(source.calibrated for source in cameras):
        caption += (
            " Without a calibration, the focal length is from EXIF and distortion is ignored, so "
            "part of the error is the estimate's own. The calibrate command removes that part."
        )
    return [finish(figure, "pose", title, caption, [source.simulated for source in cameras])]


def _label(source: Source, count: int) -> str:
    facts = [source.camera or UNKNOWN, *["simulated"] * source.simulated]
    facts += ["calibrated" if source.calibrated else "not calibrated", f"n = {count:,}"]
    return legible(", ".join(facts), 52)


def _errors(
    axes: Axes, commanded: NDArray[np.float64], measured: NDArray[np.float64], number: int
) -> None:
    known = np.isfinite(commanded + measured)
    places = np.unique(commanded[known])
    errors = [measured[known & (commanded == place)] - place for place in places]
    look = series_style(number)
    axes.vlines(places, [e.min() for e in errors], [e.max() for e in errors], look["color"])
    axes.plot(places, [np.median(e) for e in errors], look["marker"], color=look["color"], ms=4)
