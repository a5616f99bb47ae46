"""Bringing runs up to date and scoring them: the first step of `decode`, `table` and `report`."""

import json
import logging
from collections.abc import Collection, Sequence

from captures.calibration import Intrinsics
from captures.catalog import Catalog
from captures.catalog.calibrations import find_calibration
from captures.catalog.rectifications import add_rectification
from captures.catalog.restoring import restore_outcomes
from captures.catalog.runs import Run
from captures.errors import CapturesError
from captures.frame import Layout
from captures.locate import locate
from lab.errors import LabError
from lab.methods import Method, load_method
from lab.methods.registry import DEFAULT_METHOD
from lab.progress import progress_bar
from lab.scoring.colour_update import apply_colour_marks
from lab.scoring.decode import decode_run
from lab.scoring.scores import Scores, score

_CALIBRATED = """
SELECT DISTINCT camera, simulated FROM calibrations WHERE kind = 'intrinsics' AND NOT merged
"""
_UNDER_OLDER_CALIBRATION = """
SELECT captures.id, sha256, layout FROM shots
JOIN captures ON captures.id = shots.capture_id
JOIN showings ON showings.id = showing_id
JOIN rectifications ON rectifications.id = rectification_id
WHERE shots.run_id = ? AND camera = ? AND captures.simulated = ?
    AND rectifications.corners_from = 'markers' AND calibration IS NOT ?
"""
_log = logging.getLogger(__name__)


def methods_for(
    catalog: Catalog, runs: Sequence[Run], names: Sequence[str] | None, device: str = "auto"
) -> list[Method]:
    """The named methods, else those of the runs' plans, else `paper`."""
    planned = [name for run in runs for name in run.plan.get("methods", ())]
    chosen = dict.fromkeys(names or planned or [DEFAULT_METHOD])
    return [load_method(name, catalog.folder, device, deferred=True) for name in chosen]


def score_runs(
    catalog: Catalog,
    runs: Sequence[Run],
    method: Method,
    *,
    include_seen: bool = False,
    leave_out: Collection[int] | None = None,
) -> Scores:
    """Decode what is missing or stale, and gather the scores."""
    for run in runs:
        restore_outcomes(catalog, run)
        apply_calibrations(catalog, run)
        apply_colour_marks(catalog, run)
        with progress_bar(f"Decoding {run.name} with {method.name}") as progress:
            for problem in decode_run(catalog, run, method, progress):
                _log.warning(problem)
    scores = score(catalog, runs, method, () if include_seen else leave_out)
    if not scores.outcomes:
        raise LabError(
            f"{', '.join(run.name for run in runs)}: no shot is one that {method.name!r} can read. "
            "A method that embeds into pixels must be in the plan's `methods` when the run starts."
        )
    return scores


def apply_calibrations(catalog: Catalog, run: Run) -> None:
    """Rectify again what an older lens calibration, or none, rectified."""
    for camera, simulated in [] if run.merged else catalog.rows(_CALIBRATED):
        calibration = find_calibration(catalog, "intrinsics", camera=camera, simulated=simulated)
        assert calibration is not None
        intrinsics = Intrinsics.from_json(dict(calibration.data))
        stale = catalog.rows(
            _UNDER_OLDER_CALIBRATION, [run.id, camera, simulated, calibration.hash]
        )
        refusals = []
        with progress_bar(f"Applying the calibration of {camera}") as progress:
            for done, (capture_id, sha256, layout) in enumerate(stale, 1):
                try:
                    layouts = [Layout.from_json(json.loads(layout))]
                    located = locate(catalog.read(sha256), layouts, intrinsics=intrinsics)
                    add_rectification(catalog, capture_id, located, "markers", calibration)
                except CapturesError as error:
                    refusals.append(error)
                progress(done, len(stale))
        if refusals:
            _log.warning(
                f"{len(refusals)} captures of {camera} in {run.name} keep their earlier "
                f"rectification, as the newest calibration does not fit them: {refusals[0]}"
            )
