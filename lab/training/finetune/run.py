"""Fine-tuning a model on the captures of some runs, and keeping it as a method of the lab."""

from collections.abc import Sequence
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path

from captures.catalog import Catalog, Run, Selection, check_new_name, list_covers
from captures.store import write_atomically
from lab.data.pairs import list_pairs
from lab.data.selection import select_shots
from lab.errors import LabError
from lab.methods.photometry import Corrections, corrections_of
from lab.methods.protocol import ModelMethod
from lab.methods.registry import DEFAULT_METHOD, load_method, model_path
from lab.methods.torch_adapter import as_method
from lab.scoring.scores import seen_pictures
from lab.scoring.update import apply_calibrations
from lab.training.finetune.candidates import train_candidate
from lab.training.finetune.compare import compare
from lab.training.finetune.contact_sheet import draw_contact_sheet
from lab.training.finetune.report import FinetuneReport, make_report
from lab.training.finetune.split import HoldOut, Split, split_pairs
from lab.training.output import refuse_taken_name, save_weights, training_processes, weights_lock

_MAX_STEPS = 10_000_000


def finetune(
    catalog: Catalog,
    runs: Sequence[Run],
    *,
    name: str,
    method: str | Path = DEFAULT_METHOD,
    selection: Selection,
    hold_out_displays: Sequence[str] = (),
    hold_out_cameras: Sequence[str] = (),
    steps: int = 1500,
    seed: int = 0,
    photometry: bool = True,
    device: str = "auto",
) -> FinetuneReport | None:
    """Fine-tune, or resume an interrupted call. The extra processes of `torchrun` get None."""
    steps, seed = _check_numbers(steps, seed)
    catalog.require_writable()
    out = model_path(catalog.folder, check_new_name(name))
    hold_out = HoldOut(hold_out_displays, hold_out_cameras)
    with training_processes(device) as group, ExitStack() as stack:
        base = _load_base(catalog, str(method), str(group.device))
        if group.is_main:
            busy = f"another process is fine-tuning {name!r}. Wait, or stop it."
            stack.enter_context(weights_lock(out, busy))
            refuse_taken_name(catalog.folder, name)
            for run in runs:
                apply_calibrations(catalog, run)
        group.barrier()  # The other processes need the rectifications to be current.
        # A marked picture belongs to another method, and the run also has its plain cover.
        pairs = [pair for pair in list_pairs(catalog, runs, selection) if pair.marked_by is None]
        fingerprints = {cover.id: cover.fingerprint for cover in list_covers(catalog)}
        split = split_pairs(pairs, fingerprints, seen_pictures(catalog, base), hold_out, seed)
        choices = _corrections_to_try(catalog, base, split) if photometry else [Corrections()]
        states = [out.with_name(f"{out.name}.resume-{n}") for n in range(len(choices))]
        candidates = [
            train_candidate(catalog, base.model, split, corrections, steps, seed, group, state)
            for corrections, state in zip(choices, states, strict=True)
        ]
        if not group.is_main:
            return None

        best = min(candidates, key=lambda each: (each.result.best.ber, each.result.best.flips))
        model = best.result.model
        # The model still has the base's provenance. Its calibrations are replaced by the new ones.
        inherited = {k: v for k, v in model.info.provenance.items() if k != "photometry"}
        model.info = model.info.model_copy(update={"provenance": {}}).extended(
            (fingerprints[pair.cover_id] for pair in best.pairs),
            simulated=any(pair.simulated for pair in best.pairs),
            base={"name": base.name, "hash": base.hash, "provenance": inherited},
            runs=[run.name for run in runs],
            selection={key: [*values] for key, values in selection.items()},
            held_out={"display": [*hold_out_displays], "camera": [*hold_out_cameras]},
            seed=seed,
            **best.provenance(),
        )
        methods = base, as_method(name, model)
        shot_ids = set(select_shots(catalog, runs, selection))
        comparisons, photos = compare(catalog, runs, shot_ids, split.test, hold_out, methods)
        sheet = catalog.folder / "reports" / "finetune" / f"{name}.png"
        write_atomically(sheet, draw_contact_sheet(catalog, photos, methods))
        report = make_report(methods, split, candidates, best, comparisons, path=out, sheet=sheet)
        # Last, so that the same command can be repeated after a kill at any earlier point.
        save_weights(model, out, *states)
    return report


def _check_numbers(steps: object, seed: object) -> tuple[int, int]:
    if not (isinstance(steps, Integral) and 1 <= int(steps) <= _MAX_STEPS):
        raise LabError(f"steps is {steps!r}. Give a whole number from 1 to {_MAX_STEPS:,}.")
    if not isinstance(seed, Integral):
        raise LabError(f"the seed is {seed!r}. Give a whole number.")
    return int(steps), int(seed)


def _load_base(catalog: Catalog, name: str, device: str) -> ModelMethod:
    if isinstance(base := load_method(name, catalog.folder, device), ModelMethod):
        return base
    raise LabError(
        f"{name!r} has no restorer to fine-tune. Give paper, wide or another NiMark model."
    )


def _corrections_to_try(catalog: Catalog, base: ModelMethod, split: Split) -> list[Corrections]:
    # Held-out devices count too: a calibration shows no cover, and a user would take it first.
    own = corrections_of(base)
    renewed = own.renewed(catalog, [*split.training, *split.validation, *split.test])
    return [own] if renewed.records() == own.records() else [own, renewed]
