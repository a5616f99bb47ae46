"""What a fine-tuning did, as a table for a person and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lab.formatting import format_number
from lab.methods.torch_adapter import NimarkMethod
from lab.scoring.bootstrap import Interval
from lab.scoring.summary import CORNERS_LABELS
from lab.scoring.wrong_pairs import K
from lab.tables import Table, render
from lab.tables.output.table import Cell
from lab.training.finetune.compare import FIDELITY_PHOTOS, Comparison, Side
from nimark.training.finetune.loop import Tuned

_FEW_COVERS = 10
_CLOSER_POINTS = 3


@dataclass(frozen=True)
class FinetuneReport:
    base: NimarkMethod
    method: NimarkMethod
    path: Path
    sheet: Path
    parts: Mapping[str, Mapping[str, int]]
    unused_photos: int
    test_seen: bool
    tuned: Tuned
    photometry_bers: Sequence[float] | None
    """The validation BER without and with the lab's calibrations, if it has any to try."""
    photometry_kept: bool
    corrected: Sequence[str]
    comparisons: Sequence[Comparison]

    def to_json(self) -> dict[str, Any]:
        """`before`, `after` and `difference` are of the largest group that is not held out."""
        groups = [_comparison_json(comparison) for comparison in self.comparisons]
        main = max(groups, key=lambda group: (not group["held_out"], group["after"]["n"]))
        without, with_ = (100 * ber for ber in self.photometry_bers or (0, 0))
        tried = {"kept": self.photometry_kept, "ber_without": without, "ber_with": with_}
        return {
            "name": self.method.name,
            "base": self.base.name,
            "method_hash": self.method.hash,
            "key_hash": self.method.model.key_hash,
            "path": str(self.path),
            "sheet": str(self.sheet),
            "simulated": self.method.simulated or any(group["simulated"] for group in groups),
            "parts": self.parts,
            "test_seen_by_base": self.test_seen,
            "steps": self.tuned.steps,
            "best_step": self.tuned.best_step,
            "validation_ber": {
                "before": 100 * self.tuned.start.ber,
                "after": 100 * self.tuned.best.ber,
            },
            "photometry": tried if self.photometry_bers else None,
            "photometric_correction": list(self.corrected),
            **{key: main[key] for key in ("better", "before", "after", "difference")},
            "groups": groups,
        }

    def to_text(self) -> str:
        blocks = ["\n".join(self._training())]
        for comparison in self.comparisons:
            blocks += [render(self._table(comparison)), "\n".join(self._verdict(comparison))]
        ending = f"Sheet: {self.sheet}\nWrote {self.path}. Keys of {self.base.name} work with it."
        return "\n\n".join([*blocks, ending])

    def _training(self) -> Iterator[str]:
        tuned = self.tuned
        for part, counts in self.parts.items():
            yield f"{part:11} {counts['covers']:,} covers, {counts['photos']:,} photos"
        if self.unused_photos:
            yield f"{self.unused_photos:,} more photos were beyond the limits, or unreadable."
        if tuned.best_step:
            yield (
                f"Validation BER went from {format_number(100 * tuned.start.ber)}% to "
                f"{format_number(100 * tuned.best.ber)}% at step {tuned.best_step} "
                f"of {tuned.steps}."
            )
        else:
            yield f"None of {tuned.steps} steps did better on validation: nothing is changed."
        if tuned.refused:
            yield f"{tuned.refused} better checkpoints were refused, as they weakened binding."
        if self.photometry_bers:
            without, with_ = (format_number(100 * ber) for ber in self.photometry_bers)
            yield (
                f"The photometric calibration is {'kept' if self.photometry_kept else 'not kept'}: "
                f"validation BER {with_}% with it, and {without}% without."
            )

    def _table(self, comparison: Comparison) -> Table:
        group, summary = comparison.group, comparison.after.summary
        part = "Test covers on the held-out devices" if group.held_out else "Test part"
        notes = [
            f"n = {summary.n:,} photos of {comparison.covers:,} covers, {summary.failed} failed "
            f"shots, {summary.retakes} retakes, {summary.wrong_pairs:,} wrong pairs. FA, FR: false "
            "accepts and rejects. Intervals are bootstrapped over covers."
        ]
        notes += comparison.notes
        if (summary.u_ber_k or K) < K:
            notes.append(f"U-BER rests on as few as {summary.u_ber_k} wrong photos each.")
        if summary.n > FIDELITY_PHOTOS:
            notes.append(f"PSNR and MS-SSIM are of {FIDELITY_PHOTOS} of the photos.")
        if self.test_seen:
            notes.append(
                f"These covers trained or selected {self.base.name}, so both rows may flatter. "
                "Report figures from other covers."
            )
        if self.corrected:
            pairs = ", ".join(self.corrected)
            notes.append(f"{self.method.name} uses a photometric correction of {pairs}.")
        if self.base.key_planes > 1:
            notes.append("This is not the paper's model: its key is larger.")
        heads = ["", "BER", "95% interval", "U-BER", "closest wrong", "FA", "FR", "PSNR", "MS-SSIM"]
        rows = [_row("before", comparison.before), _row("after", comparison.after)]
        caption = (
            f"{part}, {CORNERS_LABELS[group.corners_from]}: {self.base.name} before, and "
            f"{self.method.name} after. Rates in %, PSNR in dB."
        )
        return Table(caption, heads, rows, notes, simulated=group.simulated or summary.simulated)

    def _verdict(self, comparison: Comparison) -> Iterator[str]:
        new, old, change = self.method.name, self.base.name, comparison.difference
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


def _bounds(figure: Interval) -> str:
    if figure.low is None:
        return "–"
    return f"{format_number(figure.low)} to {format_number(figure.high)}"


def _row(label: str, side: Side) -> list[Cell]:
    s = side.summary
    rates = s.u_ber, s.closest_wrong, s.false_accepts, s.false_rejects
    return [label, s.ber, _bounds(side.ber), *rates, side.psnr_db, f"{side.ms_ssim:.3f}"]


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    def figures(side: Side) -> dict[str, Any]:
        fidelity = {"psnr_db": side.psnr_db, "ms_ssim": side.ms_ssim}
        bounds = {"ber_low": side.ber.low, "ber_high": side.ber.high}
        return asdict(side.summary) | bounds | fidelity

    return comparison.group._asdict() | {
        "covers": comparison.covers,
        "better": comparison.better,
        "before": figures(comparison.before),
        "after": figures(comparison.after),
        "difference": comparison.difference._asdict(),
    }
