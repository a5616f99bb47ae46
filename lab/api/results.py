"""What `Lab.decode` and `Lab.run` return."""

from dataclasses import InitVar, asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from captures.catalog import Catalog, Run, requested_retakes, shot_counts
from lab.methods.photometry import corrections_of
from lab.scoring.disclosures import disclosures, method_notes, unmarked_notes
from lab.scoring.scores import Scores
from lab.scoring.summary import CORNERS_LABELS, Summary, by_corners, describe, summarise

if TYPE_CHECKING:
    from lab.sweep.runner import RunStatus

_RATES = ("ber", "u_ber", "closest_wrong", "false_", "auc", "message_accuracy", "unmarked_a")


@dataclass(frozen=True, kw_only=True, repr=False)
class DecodeResult(Summary):
    """One method's summary of a run. Its fields are the keys of `decode --json`.

    As in a table, sources of corners are never pooled. If the run has several, the rates are None
    here, and `by_corners` has them.
    """

    run: str
    method: str
    method_hash: str
    photometric_correction: list[str]
    by_corners: dict[str, Summary]
    other_methods: list["DecodeResult"] = field(default_factory=list)
    channel: str | None = None
    """What was done to the photos before decoding, if anything."""
    text: InitVar[str]
    pooled: InitVar[Summary]

    def __post_init__(self, text: str, pooled: Summary) -> None:
        vars(self).update(_text=text, _pooled=pooled)

    def __repr__(self) -> str:
        return "\n".join([vars(self)["_text"], *map(repr, self.other_methods)])

    @property
    def ok(self) -> bool:
        """Whether every capture could be decoded."""
        parts = (part for each in (self, *self.other_methods) for part in each.by_corners.values())
        return all(part.decoded == part.captured for part in parts)

    def to_json(self) -> dict[str, Any]:
        """Return what `decode --json` prints. There the rates are over all sources of corners."""
        others = [other.to_json() for other in self.other_methods]
        first = {"run": self.run, "method": self.method}
        return first | asdict(self) | asdict(vars(self)["_pooled"]) | {"other_methods": others}


def decode_result(run: Run, scores: Scores) -> DecodeResult:
    method, groups = scores.method, by_corners(scores)
    parts = {source: summarise(scores, outcomes) for source, outcomes in groups.items()}
    treatments = {outcome.treatment for outcome in scores.outcomes}
    corrected = corrections_of(method).names(treatments)
    (channel,) = {key.channel for key in treatments} or {""}
    title = f"{run.name}: method {method.name}" + (f", after {channel}" if channel else "")
    lines = []
    for source, part in parts.items():
        simulated = ", SIMULATED" if part.simulated else ""
        lines.append(f"{title}, {CORNERS_LABELS[source]}{simulated}")
        notes = *disclosures(groups[source], [part]), *unmarked_notes([part])
        lines += [f"  {line}" for line in (*describe(part), *notes)]
    if any(outcome.left_out for outcome in scores.outcomes):
        lines.append("  --include-seen counts the shots that were left out.")
    if corrected:
        lines.append(f"  With photometric correction of {', '.join(corrected)}.")
    lines += [f"  {name}: {note}" for name, note in method_notes(method.name, scores)]
    pooled = summarise(scores) if len(parts) > 1 else next(iter(parts.values()))
    fields = asdict(pooled)
    if len(parts) > 1:
        fields |= {name: None for name in fields if name.startswith(_RATES)}
        fields["tpr_at_fpr"] = dict.fromkeys(pooled.tpr_at_fpr)
    return DecodeResult(
        **fields,
        run=run.name,
        method=method.name,
        method_hash=method.hash,
        photometric_correction=corrected,
        by_corners={str(source): part for source, part in parts.items()},
        channel=channel or None,
        text="\n".join(lines),
        pooled=pooled,
    )


@dataclass(frozen=True, repr=False)
class RunResult:
    """How far a run has got. Its fields are the keys of `run --json`."""

    run: str
    planned: int
    captured: int
    failed: int
    pending: int
    stopped: str | None
    """Why the run ended early, if it did."""
    suspended: dict[str, str]
    """The last fault of each device that was suspended."""
    not_retaken: int
    retakes_left: int
    summaries: list[DecodeResult]
    """One for each method of the plan, and none if the run was stopped."""

    def __repr__(self) -> str:
        counts = f"{self.run}: {self.captured} of {self.planned} shots captured."
        return "\n".join([counts, *filter(None, [self.stopped]), *map(repr, self.summaries)])

    @property
    def ok(self) -> bool:
        """Whether every shot has its photo."""
        return not (self.pending or self.failed or self.not_retaken)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"summaries": [summary.to_json() for summary in self.summaries]}


def run_result(
    catalog: Catalog, run: Run, status: "RunStatus", summaries: list[DecodeResult]
) -> RunResult:
    counts: dict[str, Any] = {**shot_counts(catalog, run), **asdict(status)}
    left = len(requested_retakes(catalog, run))
    return RunResult(run.name, **counts, retakes_left=left, summaries=summaries)
