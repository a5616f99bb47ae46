"""From runs to a new method in the lab."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import nimark
from captures.catalog import Catalog
from captures.catalog.runs import Run, check_new_name
from captures.catalog.selection import Selection
from captures.store import remove_leftover, write_atomically
from lab.data.pairs import Pair, list_pairs
from lab.data.selection import select_shots
from lab.errors import LabError
from lab.methods import load_method
from lab.methods.photometry import Corrections
from lab.methods.registry import method_names, model_path
from lab.methods.torch_adapter import NimarkMethod, as_method
from lab.progress import progress_bar
from lab.scoring.scores import seen_pictures
from lab.scoring.update import apply_calibrations
from lab.training.finetune.compare import compare
from lab.training.finetune.contact_sheet import draw_sheet
from lab.training.finetune.data import load_pairs, most_photos
from lab.training.finetune.report import FinetuneReport
from lab.training.finetune.split import HoldOut, Split, at_most, pictures_of, split_pairs
from lab.training.lock import weights_lock
from nimark.training.finetune.loop import Tuned, finetune
from nimark.training.processes import ProcessGroup, join_process_group

Warn = Callable[[str], None]

_MOST_VALIDATION_PHOTOS = 256


@dataclass(frozen=True)
class Request:
    runs: Sequence[Run]
    base: str
    name: str
    selection: Selection
    hold_out: HoldOut
    steps: int
    seed: int
    photometry: bool


@dataclass(frozen=True)
class _Candidate:
    corrections: Corrections
    tuned: Tuned
    training: Sequence[Pair]
    validation: Sequence[Pair]


def finetune_in_lab(
    catalog: Catalog, request: Request, device: str, warn: Warn
) -> FinetuneReport | None:
    """Fine-tune, or finish an interrupted fine-tuning. Under `torchrun`, the others return None."""
    catalog.require_writable()
    out = model_path(catalog.folder, check_new_name(request.name))
    with join_process_group(device) as team, ExitStack() as stack:
        warn = warn if team.is_main else lambda message: None
        base = _load_base(catalog, request.base, team)
        if team.is_main:
            stack.enter_context(_reserve(catalog, request.name))
            for run in request.runs:
                apply_calibrations(catalog, run)
        team.total(0)  # The others wait here until the rectifications are current.
        split = _split(catalog, request, base)
        choices = _corrections_to_try(catalog, request, base, split)
        states = [out.with_name(f"{out.name}.resume-{n}") for n in range(len(choices))]
        candidates = [
            _train(catalog, request, base, split, corrections, team, state, warn)
            for corrections, state in zip(choices, states, strict=True)
        ]
        if not team.is_main:
            return None
        account, model = _conclude(catalog, request, base, split, candidates)
        # Last, so that a kill before this point leaves a command that can be repeated.
        nimark.save(model, out)
        for state in states:
            remove_leftover(state)
    return account


def _load_base(catalog: Catalog, name: str, team: ProcessGroup) -> NimarkMethod:
    base = load_method(name, catalog.folder, str(team.device))
    if not (isinstance(base, NimarkMethod) and isinstance(base.model, nimark.Model)):
        raise LabError(
            f"{name!r} has no restorer to fine-tune. Give paper, wide or another NiMark model."
        )
    return base


@contextmanager
def _reserve(catalog: Catalog, name: str) -> Iterator[None]:
    busy = f"another process is fine-tuning {name!r}. Wait, or stop it."
    with weights_lock(model_path(catalog.folder, name), busy):
        # Without regard to case, as the lab may move to a disk that has none.
        if name.casefold() in map(str.casefold, method_names(catalog.folder)):
            raise LabError(
                f"there is a method {name!r} already, and results may rest on it. "
                "Choose another --name."
            )
        yield


def _fingerprints(catalog: Catalog) -> dict[int, str]:
    return dict(map(tuple, catalog.rows("SELECT id, fingerprint FROM covers")))


def _split(catalog: Catalog, request: Request, base: NimarkMethod) -> Split:
    # A marked picture has its plain cover beside it in the run, and is another method's business.
    pairs = list_pairs(catalog, request.runs, request.selection)
    plain = [pair for pair in pairs if pair.marked_by is None]
    seen = seen_pictures(catalog, base)
    return split_pairs(plain, _fingerprints(catalog), seen, request.hold_out, request.seed)


def _corrections_to_try(
    catalog: Catalog, request: Request, base: NimarkMethod, split: Split
) -> list[Corrections]:
    if not request.photometry:
        return [Corrections()]
    # A held-out pair's calibration shows no cover, and is what a user would take there first.
    renewed = base.corrections.renewed(catalog, [*split.training, *split.validation, *split.test])
    same = renewed.records() == base.corrections.records()
    return [base.corrections] if same else [base.corrections, renewed]


def _train(
    catalog: Catalog,
    request: Request,
    base: NimarkMethod,
    split: Split,
    corrections: Corrections,
    team: ProcessGroup,
    state_path: Path,
    warn: Warn,
) -> _Candidate:
    side_px = base.model.restorer.size_px
    most = most_photos(side_px)
    (training, trained_on), (validation, chosen_on) = (
        load_pairs(catalog, at_most(count, part), corrections, side_px, warn)
        for count, part in (
            (most, split.training),
            (min(most // 4, _MOST_VALIDATION_PHOTOS), split.validation),
        )
    )
    title = "Fine-tuning with photometric correction" if corrections else "Fine-tuning"
    resuming = f" Resuming from {state_path}." if state_path.exists() else ""
    warn(f"{title} on {len(trained_on):,} photos.{resuming}")
    with progress_bar("Fine-tuning") as progress:

        def report(done: int, ber: float) -> None:
            if team.is_main:
                progress(done, request.steps, f"validation BER {ber:.2%}")

        options = {"steps": request.steps, "seed": request.seed}
        tuned = finetune(
            base.model, training, validation, **options, team=team, state=state_path, report=report
        )
    return _Candidate(corrections, tuned, trained_on, chosen_on)


def _conclude(
    catalog: Catalog,
    request: Request,
    base: NimarkMethod,
    split: Split,
    candidates: Sequence[_Candidate],
) -> tuple[FinetuneReport, nimark.Model]:
    kept = min(candidates, key=lambda each: (each.tuned.best.ber, each.tuned.best.flips))
    model, used = kept.tuned.model, [*kept.training, *kept.validation]
    prints = _fingerprints(catalog)
    record: dict[str, Any] = {
        "base": {"name": base.name, "hash": base.hash, "provenance": _inherited(base)},
        "runs": [run.name for run in request.runs],
        "selection": dict(request.selection),
        "held_out": {key: [*value] for key, value in asdict(request.hold_out).items()},
        "seed": request.seed,
        "steps": kept.tuned.best_step,
        "training_captures": sorted(pair.capture_uid for pair in kept.training),
        "validation_captures": sorted(pair.capture_uid for pair in kept.validation),
        "photometry": kept.corrections.records(),
    }
    model.info = model.info.model_copy(
        update={
            "simulated": base.simulated or any(pair.simulated for pair in used),
            "seen_covers": tuple(sorted({*base.seen_covers, *(prints[p.cover_id] for p in used)})),
            "provenance": record,
        }
    )
    methods = base, as_method(request.name, model)
    shot_ids = select_shots(catalog, request.runs, request.selection)
    comparisons, ranked = compare(
        catalog, request.runs, shot_ids, split.test, request.hold_out, methods
    )
    sheet = catalog.folder / "reports" / "finetune" / f"{request.name}.png"
    write_atomically(sheet, draw_sheet(catalog, ranked, methods))
    parts = {"training": kept.training, "validation": kept.validation, "test": split.test}
    account = FinetuneReport(
        *methods,
        path=model_path(catalog.folder, request.name),
        sheet=sheet,
        parts={k: {"covers": len(pictures_of(p)), "photos": len(p)} for k, p in parts.items()},
        unused_photos=len(split.training) + len(split.validation) - len(used),
        test_seen=split.test_seen,
        tuned=kept.tuned,
        photometry_bers=[each.tuned.best.ber for each in candidates] if candidates[1:] else None,
        photometry_kept=kept is not candidates[0],
        corrected=kept.corrections.names(split.test),
        comparisons=comparisons,
    )
    return account, model


def _inherited(base: NimarkMethod) -> dict[str, Any]:
    """The base's own record. Its captures made the new model too; its calibrations are apart."""
    return {key: value for key, value in base.model.info.provenance.items() if key != "photometry"}
