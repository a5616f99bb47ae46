"""The words around a table of results: what it shows, and all that a reader must know of it."""

from collections.abc import Iterator, Mapping, Sequence

from lab.formatting import format_number
from lab.methods.photometry import corrections_of
from lab.methods.protocol import RestoringMethod
from lab.scoring.disclosures import disclosures
from lab.scoring.wrong_pairs import K
from lab.tables.cells import Cell
from lab.tables.data import MethodResults, TableData, lens_pose
from lab.tables.labels import AXES, UNKNOWN_POSE, factor_label, pose_label
from lab.tables.layout import POSE, Grid, Key

_FLAG_NOTES = {
    "c": "(c) rests on other covers than most cells, so compare it with care.",
    "s": "(s) has pictures that were shown at another size than in most cells.",
    "r": "(r) has photos that came by another camera route than in most cells.",
}


def caption(evidence: TableData, grid: Grid) -> str:
    return f"BER and U-BER (%) by {' and '.join(grid.factors[-2:])}: {setting(evidence, grid)}."


def setting(evidence: TableData, grid: Grid) -> str:
    """What all the cells have in common."""
    runs = [run.name for run in evidence.runs]
    facts = [f"{'runs' if len(runs) > 1 else 'run'} {', '.join(runs)}"]
    facts += [f"{n} {grid.fixed[n]}" for n in ("method", "display", "camera") if grid.fixed.get(n)]
    pan, tilt, distance = (grid.fixed.get(axis) for axis in AXES)
    if (pan, tilt, distance) != UNKNOWN_POSE:
        facts.append(pose_label((pan, tilt, distance)))
    if "corners" in grid.fixed:
        facts.append(factor_label("corners", grid.fixed["corners"]))
    return "; ".join(facts)


def overview_notes(
    evidence: TableData, grid: Grid, cells: Sequence[Cell], flags: Mapping[Key, str]
) -> list[str]:
    """Enough that the table stays honest when it is copied without the details."""
    return [
        _extremes(cells),
        *_origin(evidence, grid, cells),
        *_scope(evidence, grid, cells),
        *(note for flag, note in _FLAG_NOTES.items() if flag in "".join(flags.values())),
        *_mounts(evidence, cells),
        *_wrong_poses(evidence, cells),
    ]


def detail_notes(evidence: TableData) -> list[str]:
    def threshold(entrant: MethodResults) -> str:
        value = entrant.scores.method.threshold
        return "none" if value is None else f"{format_number(100 * value)}%"

    thresholds = ", ".join(f"{e.label} {threshold(e)}" for e in evidence.entrants)
    return [
        "n: decoded photos. The interval is a 95% bootstrap over covers. FA, FR: false accepts "
        f"and false rejects; a failed shot is a false reject. Threshold: {thresholds}."
    ]


def _extremes(cells: Sequence[Cell]) -> str:
    summaries = [cell.summary for cell in cells]
    least, most = min(s.n for s in summaries), max(s.n for s in summaries)
    text = (
        f"n = {least:,}{f' to {most:,}' if most > least else ''} photos a cell. "
        f"In all: {_total(cells, 'failed'):,} failed, {_total(cells, 'retakes'):,} retakes."
    )
    worst = []
    if closest := [(s.closest_wrong, s.wrong_pairs) for s in summaries if s.wrong_pairs]:
        ber, pairs = min(closest)
        worst.append(f"closest wrong image {format_number(ber)}% (of {pairs:,} pairs)")
    for name in ("false_accepts", "false_rejects"):
        if rates := [rate for s in summaries if (rate := getattr(s, name)) is not None]:
            worst.append(f"{name.replace('_', ' ')} {format_number(max(rates))}%")
    return f"{text} At worst in a cell: {', '.join(worst)}." if worst else text


def _total(cells: Sequence[Cell], count: str) -> int:
    """Methods that do not embed share their shots, which are counted once."""
    by_shots = {
        (cell.entrant.label if cell.entrant.marks is not None else None, *cell.conditions): cell
        for cell in cells
    }
    return sum(getattr(cell.summary, count) for cell in by_shots.values())


def _origin(evidence: TableData, grid: Grid, cells: Sequence[Cell]) -> Iterator[str]:
    conditions = [key for cell in cells for key in cell.conditions]
    if any(key.simulated for key in conditions):
        which = "The photos" if "simulated" in grid.fixed else "Photos in the rows that say so"
        yield f"{which} are simulated, and say nothing certain about real devices."
    if any(key.corners_from in ("given", "whole") for key in conditions):
        yield "Alignment given: the picture was located beforehand, which is a best case."
    for entrant in evidence.entrants:
        method = entrant.scores.method
        if method.simulated:
            yield f"{entrant.label} was trained on simulated captures."
        if corrected := corrections_of(method).names(conditions):
            yield f"{entrant.label} uses a photometric correction of {', '.join(corrected)}."
        if isinstance(method, RestoringMethod) and method.key_planes > 1:
            size = f"{method.key_planes}×32×32"
            yield f"{entrant.label} is not the paper's model: its key is {size}, not 1×32×32."
        elif method.name == "paper":
            yield "The method paper is a reduced reimplementation, not the authors' model."


def _scope(evidence: TableData, grid: Grid, cells: Sequence[Cell]) -> Iterator[str]:
    if POSE in grid.factors and len(cells) > 1 and grid.standard != UNKNOWN_POSE:
        yield f"A pose is named by how it differs from the standard ({pose_label(grid.standard)})."
    for name, values in grid.pooled.items():
        listed = ", ".join(factor_label(name, value) for value in values[:12])
        yield f"Pooled over {name}: {listed}{f' and {len(values) - 12} more' * (len(values) > 12)}."
    if grid.elsewhere:
        yield f"{grid.elsewhere:,} shots at other poses than the standard are not in this table."
    if len(cells) < len(grid.rows) * len(grid.columns) or not all(c.decoded for c in cells):
        yield "A dash marks a cell without a decoded photo."
    if any(cell.decoded and not cell.summary.wrong_pairs for cell in cells):
        yield "U-BER needs photos of two covers from one condition, which some cells lack."
    if (k := min((cell.summary.u_ber_k or K for cell in cells), default=K)) < K:
        yield f"U-BER rests on fewer than {K} wrong photos in some cells: as few as {k}."
    yield from _uncounted(evidence, cells)


def _uncounted(evidence: TableData, cells: Sequence[Cell]) -> Iterator[str]:
    if pending := _total(cells, "pending"):
        yield f"{pending:,} shots are still pending."
    whom = "a method, for all methods alike" if len(evidence.entrants) > 1 else "the method"
    outcomes = [outcome for cell in cells for outcome in cell.outcomes]
    yield from disclosures(outcomes, [cell.summary for cell in cells], whom)
    if evidence.include_seen:
        yield "Covers that trained or selected a method are included, which may flatter it."


def _mounts(evidence: TableData, cells: Sequence[Cell]) -> Iterator[str]:
    examples: dict[str | None, str] = {}
    for key in (key for cell in cells if cell.decoded for key in cell.conditions):
        planned = evidence.poses[key].planned
        if lens_pose(key) != planned and key.camera not in examples:
            examples[key.camera] = (
                f"(m) poses are the plan's. At {pose_label(planned)}, its mount put the lens of "
                f"{key.camera} at {pose_label(lens_pose(key))}."
            )
    yield from examples.values()


def _wrong_poses(evidence: TableData, cells: Sequence[Cell]) -> Iterator[str]:
    wrong = evidence.wrong_poses
    if wrong and (shots := {o.shot_id for cell in cells for o in cell.decoded} & wrong.keys()):
        yield (
            "(p) has photos that were taken far from the pose that they count under, as their "
            f"markers show: {len(shots):,} in all. `table --captures` lists them."
        )
