"""Fine-tuning a model on the captures of some runs, and keeping it as a method of the lab."""

from collections.abc import Sequence
from contextlib import ExitStack
from numbers import Integral, Real
from pathlib import Path

from captures.catalog import Catalog, Run, Selection, check_new_name, list_covers
from captures.store import write_atomically
from lab.data.pairs import Pair, list_pairs
from lab.data.readable_marks import readable_marks, why_no_marks
from lab.data.selection import select_shots
from lab.errors import LabError
from lab.methods import Method
from lab.methods.photometry import Corrections
from lab.methods.protocol import marked_by
from lab.methods.registry import DEFAULT_METHOD, model_path
from lab.scoring.scores import seen_pictures
from lab.scoring.update import apply_calibrations
from lab.training.finetune.candidates import Training
from lab.training.finetune.compare import compare
from lab.training.finetune.contact_sheet import draw_contact_sheet
from lab.training.finetune.report import FinetuneReport, make_report
from lab.training.finetune.split import HoldOut, split_pairs
from lab.training.finetune.trainable import load_trainable
from lab.training.output import refuse_taken_name, save_weights, training_processes, weights_lock
from nimark.training.finetune.budget import Budget

_MAX_STEPS = 10_000_000
_MAX_MINUTES = 100_000
# About what two cores do. A time limits the model's size by this rate, not by a measured one, so
# that an interrupted call resumes with the same model.
_STEPS_A_MINUTE = 1000


def finetune(
    catalog: Catalog,
    runs: Sequence[Run],
    *,
    name: str,
    method: str | Path = DEFAULT_METHOD,
    selection: Selection,
    hold_out_displays: Sequence[str] = (),
    hold_out_cameras: Sequence[str] = (),
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    photometry: bool = True,
    device: str = "auto",
) -> FinetuneReport | None:
    """Fine-tune, or resume an interrupted call. The extra processes of `torchrun` get None."""
    _check_numbers(steps, minutes, seed)
    steps, seed = steps and int(steps), int(seed)
    catalog.require_writable()
    out = model_path(catalog.folder, check_new_name(name))
    hold_out = HoldOut(hold_out_displays, hold_out_cameras)
    with training_processes(device) as group, ExitStack() as stack:
        trainable = load_trainable(catalog.folder, str(method), str(group.device))
        base = trainable.method
        if group.is_main:
            busy = f"another process is fine-tuning {name!r}. Wait, or stop it."
            stack.enter_context(weights_lock(out, busy))
            refuse_taken_name(catalog.folder, name)
            for run in runs:
                apply_calibrations(catalog, run)
        group.barrier()  # The other processes need the rectifications to be current.
        pairs = _readable_pairs(catalog, runs, selection, base)
        fingerprints = {cover.id: cover.fingerprint for cover in list_covers(catalog)}
        split = split_pairs(pairs, fingerprints, seen_pictures(catalog, base), hold_out, seed)
        budget = Budget(steps or trainable.default_steps(len(split.training)))
        if minutes:
            budget = Budget(steps or _MAX_STEPS, 60 * float(minutes))
        expected_steps = min(budget.steps, round(_STEPS_A_MINUTE * (minutes or _MAX_MINUTES)))
        trainable.prepare(split.training, expected_steps, seed)
        training = Training(catalog, trainable, split, budget, seed, group)
        # Held-out devices count too: a calibration shows no cover, and a user would take it first.
        choices = trainable.corrections_to_try(catalog, pairs) if photometry else [Corrections()]
        trial = training.try_corrections(choices) if len(choices) > 1 else None
        state = out.with_name(f"{out.name}.resume-0")
        best = training.train(choices[bool(trial and trial.kept)], "Fine-tuning", state)
        if not group.is_main:
            return None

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
        methods = base, trainable.as_method(name, model)
        shot_ids = set(select_shots(catalog, runs, selection))
        comparisons, photos = compare(catalog, runs, shot_ids, split.test, hold_out, methods)
        sheet = catalog.folder / "reports" / "finetune" / f"{name}.png"
        write_atomically(sheet, draw_contact_sheet(catalog, photos, methods))
        report = make_report(methods, split, trial, best, comparisons, path=out, sheet=sheet)
        # Last, so that the same command can be repeated after a kill at any earlier point.
        save_weights(model, out, state)
    return report


def _check_numbers(steps: object, minutes: object, seed: object) -> None:
    if not (steps is None or (isinstance(steps, Integral) and 1 <= int(steps) <= _MAX_STEPS)):
        raise LabError(f"steps is {steps!r}. Give a whole number from 1 to {_MAX_STEPS:,}.")
    if not (minutes is None or (isinstance(minutes, Real) and 0 < float(minutes) <= _MAX_MINUTES)):
        raise LabError(f"minutes is {minutes!r}. Give a number above 0 and up to {_MAX_MINUTES:,}.")
    if not isinstance(seed, Integral):
        raise LabError(f"the seed is {seed!r}. Give a whole number.")


def _readable_pairs(
    catalog: Catalog, runs: Sequence[Run], selection: Selection, method: Method
) -> list[Pair]:
    """List the pairs that show the method's marks, or for NiMark the plain covers."""
    marks = {readable_marks(catalog, run, method) for run in runs}
    pairs = [pair for pair in list_pairs(catalog, runs, selection) if pair.marked_by in marks]
    if not pairs and marked_by(method):
        hint = why_no_marks(catalog, runs, method)
        raise LabError(f"no chosen photo shows a mark of {method.name!r}. {hint}")
    return pairs
