"""The result of a fine-tuning, as a record and as text."""

from collections.abc import Iterator, Sequence
from dataclasses import InitVar, asdict, dataclass
from pathlib import Path
from typing import Any

from lab.formatting import format_number
from lab.methods.protocol import RestoringMethod
from lab.scoring.bootstrap import Interval
from lab.scoring.summary import CORNERS_LABELS
from lab.scoring.wrong_pairs import K
from lab.tables import Table, render
from lab.tables.output.table import Cell
from lab.training.finetune.advice import advise
from lab.training.finetune.candidates import Candidate, PhotometryTrial
from lab.training.finetune.compare import FIDELITY_PHOTOS, BeforeAndAfter, Comparison, MethodMetrics
from lab.training.finetune.split import Split, pictures_of

_FEW_COVERS = 10
_CLOSER_POINTS = 3


@dataclass
class FinetuneReport:
    """The keys of `finetune --json`. Rates are in percent. Print it for the tables.

    `better`, `before`, `after` and `difference` are those of the largest of the `groups` that is
    not held out. `photometry` is None unless the lab has calibrations to try. An embedding
    network has no `key_hash`, `error_causes`, `psnr_db` or `ms_ssim`.
    """

    name: str
    base: str
    method_hash: str
    key_hash: str | None
    path: str
    sheet: str
    simulated: bool
    parts: dict[str, dict[str, int]]
    test_seen_by_base: bool
    steps: int
    best_step: int
    validation_ber: dict[str, float]
    photometry: dict[str, float] | None
    photometric_correction: list[str]
    better: bool
    before: dict[str, Any]
    after: dict[str, Any]
    difference: dict[str, float | None]
    groups: list[dict[str, Any]]
    error_causes: dict[str, float]
    advice: list[str]
    text: InitVar[str] = ""

    def __post_init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def make_report(
    methods: BeforeAndAfter,
    split: Split,
    trial: PhotometryTrial | None,
    best: Candidate,
    comparisons: Sequence[Comparison],
    *,
    path: Path,
    sheet: Path,
) -> FinetuneReport:
    (base, new), result = methods, best.result
    pairs = {"training": best.training, "validation": best.validation, "test": split.test}
    parts = {name: {"covers": len(pictures_of(p)), "photos": len(p)} for name, p in pairs.items()}
    corrected = best.corrections.names(split.test)
    blocks = ["\n".join(_describe_training(parts, split, best, trial))]
    notes = list(_model_notes(methods, split, corrected))
    for each in comparisons:
        blocks += [render(_table(methods, each, notes)), "\n".join(_verdict(methods, each))]
    if advice := list(advise(best.causes)):
        blocks.append("\n".join(["Advice, estimated on the validation photos:", *advice]))
    key_hash = getattr(result.model, "key_hash", None)
    works = (
        f"Keys of {base.name} work with it" if key_hash else f"It reads the marks of {base.name}"
    )
    blocks.append(f"Sheet: {sheet}\nWrote {path}. {works}.")
    groups = [_group_record(comparison) for comparison in comparisons]
    main = max(groups, key=lambda group: (not group["held_out"], group["after"]["n"]))
    return FinetuneReport(
        name=new.name,
        base=base.name,
        method_hash=new.hash,
        key_hash=key_hash,
        path=str(path),
        sheet=str(sheet),
        simulated=new.simulated or any(group["simulated"] for group in groups),
        parts=parts,
        test_seen_by_base=split.test_seen,
        steps=result.steps,
        best_step=result.best_step,
        validation_ber={"before": 100 * result.start.ber, "after": 100 * result.best.ber},
        photometry=trial._asdict() if trial else None,
        photometric_correction=corrected,
        **{key: main[key] for key in ("better", "before", "after", "difference")},
        groups=groups,
        error_causes={name: 100 * cause.errors for name, cause in best.causes.items()},
        advice=advice,
        text="\n\n".join(blocks),
    )


def _group_record(comparison: Comparison) -> dict[str, Any]:
    def record(metrics: MethodMetrics) -> dict[str, Any]:
        bounds = {"ber_low": metrics.ber.low, "ber_high": metrics.ber.high}
        fidelity = {"psnr_db": metrics.psnr_db, "ms_ssim": metrics.ms_ssim}
        return asdict(metrics.summary) | bounds | fidelity

    return comparison.group._asdict() | {
        "covers": comparison.covers,
        "better": comparison.better,
        "before": record(comparison.before),
        "after": record(comparison.after),
        "difference": comparison.difference._asdict(),
    }


def _describe_training(
    parts: dict[str, dict[str, int]],
    split: Split,
    best: Candidate,
    trial: PhotometryTrial | None,
) -> Iterator[str]:
    result = best.result
    for part, counts in parts.items():
        yield f"{part:11} {counts['covers']:,} covers, {counts['photos']:,} photos"
    if unused := len(split.training) + len(split.validation) - len(best.pairs):
        yield f"{unused:,} more photos were unreadable, or not needed for validation."
    if result.best_step:
        yield (
            f"Validation BER went from {format_number(100 * result.start.ber)}% to "
            f"{format_number(100 * result.best.ber)}% at step {result.best_step} of {result.steps}."
        )
    else:
        yield f"None of {result.steps} steps did better on validation: nothing is changed."
    if result.refused:
        yield f"{result.refused} better checkpoints were refused, as they weakened binding."
    if trial:
        yield (
            f"The photometric calibration is {'kept' if trial.kept else 'not kept'}: after a short "
            f"trial, validation BER was {format_number(trial.ber_with)}% with it, and "
            f"{format_number(trial.ber_without)}% without."
        )


def _model_notes(methods: BeforeAndAfter, split: Split, corrected: Sequence[str]) -> Iterator[str]:
    base, new = methods
    if split.test_seen:
        yield (
            f"These covers trained or selected {base.name}, so both rows may be too good. "
            "Report results from other covers."
        )
    if corrected:
        yield f"{new.name} uses a photometric correction of {', '.join(corrected)}."
    if isinstance(base, RestoringMethod) and base.key_planes > 1:
        yield "This is not the paper's model: its key is larger."


def _table(methods: BeforeAndAfter, comparison: Comparison, model_notes: Sequence[str]) -> Table:
    group, summary = comparison.group, comparison.after.summary
    notes = [
        f"n = {summary.n:,} photos of {comparison.covers:,} covers, {summary.failed} failed "
        f"shots, {summary.retakes} retakes, {summary.wrong_pairs:,} wrong pairs. FA, FR: false "
        "accepts and rejects. Intervals are bootstrapped over covers.",
        *comparison.notes,
    ]
    if (summary.u_ber_k or K) < K:
        notes.append(f"U-BER rests on as few as {summary.u_ber_k} wrong photos each.")
    restores = comparison.after.psnr_db is not None
    if restores and summary.n > FIDELITY_PHOTOS:
        notes.append(f"PSNR and MS-SSIM are of {FIDELITY_PHOTOS} of the photos.")
    fidelity = ["PSNR", "MS-SSIM"] if restores else []
    part = "Test covers on the held-out devices" if group.held_out else "Test part"
    return Table(
        f"{part}, {CORNERS_LABELS[group.corners_from]}: {methods[0].name} before, and "
        f"{methods[1].name} after. Rates in %{', PSNR in dB' if restores else ''}.",
        ["", "BER", "95% interval", "U-BER", "closest wrong", "FA", "FR", *fidelity],
        [_row("before", comparison.before), _row("after", comparison.after)],
        [*notes, *model_notes],
        simulated=group.simulated or summary.simulated,
    )


def _row(label: str, metrics: MethodMetrics) -> list[Cell]:
    s = metrics.summary
    rates = s.u_ber, s.closest_wrong, s.false_accepts, s.false_rejects
    fidelity: list[Cell] = (
        [] if metrics.ms_ssim is None else [metrics.psnr_db, f"{metrics.ms_ssim:.3f}"]
    )
    return [label, s.ber, _bounds(metrics.ber), *rates, *fidelity]


def _verdict(methods: BeforeAndAfter, comparison: Comparison) -> Iterator[str]:
    old, new, change = methods[0].name, methods[1].name, comparison.difference
    yield f"Paired difference in BER: {change.mean:+.2f} points (95%: {_bounds(change)})."
    if not comparison.better:
        yield f"{new} is no better than {old} here."
    else:
        share = f"{-change.mean / comparison.before.ber.mean:.0%}"
        sure = change.high is not None and change.high < 0
        doubt = "" if sure else ", but the interval allows that it is no better"
        yield f"{new} has a BER {share} lower than {old}'s{doubt}."
    if comparison.covers < _FEW_COVERS:
        yield f"With only {comparison.covers} test covers, the intervals are too narrow."
    before, after = comparison.before.summary, comparison.after.summary
    closer = (before.closest_wrong or 0) - (after.closest_wrong or 0)
    if closer > _CLOSER_POINTS or (after.false_accepts or 0) > (before.false_accepts or 0):
        yield f"Warning: wrong images come closer with {new} than with {old}."


def _bounds(interval: Interval) -> str:
    low, high = interval.low, interval.high
    return "–" if low is None else f"{format_number(low)} to {format_number(high)}"
