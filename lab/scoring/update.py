"""Bringing runs up to date and scoring them: the first step of `decode`, `table` and `report`."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path

from captures.catalog import (
    CalibrationKind,
    Catalog,
    Run,
    calibrated_cameras,
    find_calibration,
    photos_under_other_calibration,
    renew_rectification,
    restore_outcomes,
)
from captures.errors import CapturesError
from lab.data.readable_marks import why_no_marks
from lab.errors import LabError, MethodNotFound
from lab.methods import Method
from lab.methods.protocol import marked_by
from lab.methods.recorded import RecordedMethod, recorded_method
from lab.methods.registry import DEFAULT_METHOD, MethodChoice, resolve_method
from lab.prefetch import map_ahead
from lab.progress import progress_bar, track
from lab.scoring.channels import parse_channels
from lab.scoring.colour_update import apply_colour_tags
from lab.scoring.decode import decode_run, decode_together
from lab.scoring.scores import Scores, score

_log = logging.getLogger(__name__)


def methods_for(
    catalog: Catalog,
    runs: Sequence[Run],
    methods: Sequence[str | Path | Method] | None,
    device: str = "auto",
    *,
    or_recorded: bool = True,
) -> list[Method]:
    """Load the given methods. The default is those of the runs' plans, or else `paper`.

    With `or_recorded`, the stored results stand in for a method that is not on this computer.
    """

    def load(choice: MethodChoice) -> Method:
        try:
            return resolve_method(choice, catalog.folder, device)
        except MethodNotFound as missing:
            if not or_recorded:
                raise
            return recorded_method(catalog, runs, str(choice), missing)

    planned = [name for run in runs for name in run.plan.get("methods", ())]
    chosen = methods or planned or [DEFAULT_METHOD]
    distinct = {each if isinstance(each, str | Path) else id(each): each for each in chosen}
    return list(map(load, distinct.values()))


def score_runs(
    catalog: Catalog,
    runs: Sequence[Run],
    method: Method,
    *,
    include_seen: bool = False,
    leave_out: Collection[int] | None = None,
    channels: Sequence[str] = (),
    threshold: float | None = None,
) -> Scores:
    """Decode what is missing or stale, and gather the scores.

    `channels` are as a user gives them to `--after`. `threshold` is a BER in percent.
    """
    _check_threshold(threshold)
    channels = parse_channels(channels)
    for run in runs:
        _update_photos(catalog, run)
        for channel in channels:
            with progress_bar(_title(run, [method], channel)) as progress:
                for problem in decode_run(catalog, run, method, progress, channel):
                    _log.warning(problem)
    scores = score(catalog, runs, method, () if include_seen else leave_out, channels)
    if not scores.outcomes:
        raise LabError(
            f"{', '.join(run.name for run in runs)}: no shot is one that {method.name!r} can read. "
            + why_no_marks(catalog, runs, method)
        )
    return scores if threshold is None else replace(scores, given_threshold=float(threshold) / 100)


def score_methods(
    catalog: Catalog,
    runs: Sequence[Run],
    methods: Sequence[Method],
    *,
    channels: Sequence[str] = (),
    threshold: float | None = None,
    include_seen: bool = False,
    leave_out: Collection[int] | None = None,
) -> list[Scores]:
    """As `score_runs` for each method, but a photo goes through a channel only once."""
    _check_threshold(threshold)
    _decode_channels(catalog, runs, methods, channels)
    each = partial(score_runs, include_seen=include_seen, leave_out=leave_out, threshold=threshold)
    return [each(catalog, runs, method, channels=channels) for method in methods]


def _check_threshold(threshold: float | None) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 100):
        raise LabError(f"--threshold is {threshold!r}. Give a BER in percent, from 0 to 100.")


def _decode_channels(
    catalog: Catalog, runs: Sequence[Run], methods: Sequence[Method], channels: Sequence[str]
) -> None:
    """It only saves time: `score_runs` decodes what is left, and names the photos that failed."""
    slow = list(filter(None, parse_channels(channels)))
    loaded = (method for method in methods if not isinstance(method, RecordedMethod))
    sharing = [method for method in loaded if marked_by(method) is None] if slow else []
    for run in runs if len(sharing) > 1 else ():
        _update_photos(catalog, run)
        for channel in slow:
            with progress_bar(_title(run, sharing, channel)) as progress:
                decode_together(catalog, run, sharing, progress, channel)


def _title(run: Run, methods: Sequence[Method], channel: str) -> str:
    after = f" after {channel}" if channel else ""
    return f"Decoding {run.name} with {', '.join(method.name for method in methods)}{after}"


def _update_photos(catalog: Catalog, run: Run) -> None:
    restore_outcomes(catalog, run)
    apply_calibrations(catalog, run)
    apply_colour_tags(catalog, run)


def apply_calibrations(catalog: Catalog, run: Run) -> None:
    """Rectify again the photos that were rectified with an older lens calibration, or none."""
    for camera, simulated in [] if run.merged else calibrated_cameras(catalog):
        kind = CalibrationKind.INTRINSICS
        calibration = find_calibration(catalog, kind, camera=camera, simulated=simulated)
        assert calibration is not None
        stale = photos_under_other_calibration(catalog, run, camera, simulated, calibration)
        refusals = []
        renewing = map_ahead(partial(renew_rectification, catalog, calibration=calibration), stale)
        for _, renewed in zip(
            track(f"Applying the calibration of {camera}", stale), renewing, strict=True
        ):
            try:
                renewed.result()
            except CapturesError as error:
                refusals.append(error)
        if refusals:
            _log.warning(
                f"{len(refusals)} captures of {camera} in {run.name} keep their earlier "
                f"rectification, as the newest calibration does not fit them: {refusals[0]}"
            )
