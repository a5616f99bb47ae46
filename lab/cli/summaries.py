"""Printing what a method made of a run. Imported only once a command is running."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import typer

from captures.catalog import Catalog
from captures.catalog.retakes import requested_retakes
from captures.catalog.runs import Run, shot_counts
from lab.cli.options import print_json, say
from lab.data.wrong_poses import pose_warnings
from lab.methods import Method
from lab.methods.photometry import corrections_of
from lab.scoring.disclosures import disclosures
from lab.scoring.scores import Scores
from lab.scoring.summary import (
    CORNERS_LABELS,
    by_corners,
    describe,
    summarise,
    summarise_by_corners,
)
from lab.scoring.update import score_runs
from lab.sweep.runner import RunStatus


def summary_json(run: Run, scores: Scores) -> dict[str, Any]:
    return {
        "run": run.name,
        "method": scores.method.name,
        "method_hash": scores.method.hash,
        "photometric_correction": _corrected(scores),
        **asdict(summarise(scores)),
        "by_corners": {key: asdict(part) for key, part in summarise_by_corners(scores).items()},
    }


def print_summary(run: Run, scores: Scores) -> None:
    for source, outcomes in by_corners(scores).items():
        summary = summarise(scores, outcomes)
        simulated = ", SIMULATED" if summary.simulated else ""
        print(f"{run.name}: method {scores.method.name}, {CORNERS_LABELS[source]}{simulated}")
        for line in (*describe(summary), *disclosures(outcomes, [summary])):
            print(f"  {line}")
    if any(outcome.left_out for outcome in scores.outcomes):
        print("  --include-seen counts the shots that were left out.")
    if corrected := _corrected(scores):
        print(f"  With photometric correction of {', '.join(corrected)}.")


def _corrected(scores: Scores) -> list[str]:
    return corrections_of(scores.method).names({item.condition for item in scores.outcomes})


def finish_run(
    catalog: Catalog, run: Run, methods: Sequence[Method], ending: RunStatus, *, json: bool
) -> None:
    """Print the run's figures and the next step, and exit with 1 unless every shot was taken."""
    counts = shot_counts(catalog, run)
    scored = [] if ending.stopped else [score_runs(catalog, [run], method) for method in methods]
    if json:
        summaries = [summary_json(run, scores) for scores in scored]
        print_json({"run": run.name, **counts, **asdict(ending), "summaries": summaries})
    elif counts["captured"]:
        for scores in scored:
            print_summary(run, scores)
    for line in pose_warnings(catalog, run):
        say(line)
    if ending.not_retaken:
        say(f"{ending.not_retaken} shots got no usable new photo, and keep their earlier outcome.")
    if waiting := len(requested_retakes(catalog, run)):
        say(f"To take the {waiting} retakes that are left: nimark-lab resume {run.name}")
    if counts["pending"]:
        say(f"To take the {counts['pending']} pending shots: nimark-lab resume {run.name}")
    if counts["failed"]:
        say(f"To retry the {counts['failed']} failed: nimark-lab resume {run.name} --retry-failed")
    if counts["pending"] or counts["failed"] or ending.not_retaken:
        raise typer.Exit(1)
