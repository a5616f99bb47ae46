"""Training from a recipe and folders of pictures to a weights file."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import InitVar, dataclass
from pathlib import Path

import nimark
from lab.errors import LabError
from lab.formatting import format_duration
from lab.progress import Bar, note, progress_bar
from lab.training.covers import folder_fingerprints, gather_covers
from lab.training.output import add_seen_covers, save_weights, training_processes, weights_lock
from nimark.recipe import Recipe
from nimark.training import stages

_log = logging.getLogger(__name__)


@dataclass
class TrainingEstimate:
    stages_s: dict[str, float]
    total_s: float

    def __str__(self) -> str:
        times_s = self.stages_s | {"In all": self.total_s}
        return "\n".join(f"{name}: about {format_duration(s)}" for name, s in times_s.items())


@dataclass
class TrainingReport:
    """The keys of `train --json`. Rates are in percent, on the validation covers."""

    path: str
    hash: str
    key_hash: str
    threshold: float
    closest_wrong: float
    mean_wrong: float
    clean_ber: float
    wrong_pairs: int
    false_accepts: InitVar[int]

    def __post_init__(self, false_accepts: int) -> None:
        self._false_accepts = false_accepts

    def __str__(self) -> str:
        return (
            f"Wrote {self.path}. Give that path to --method.\n"
            f"BER on clean validation covers: {self.clean_ber:.2f}%\n"
            f"Wrong pairs: {self.wrong_pairs:,}, mean {self.mean_wrong:.2f}%, "
            f"closest {self.closest_wrong:.2f}%\n"
            f"Threshold: {self.threshold:.2f}%, which accepts {self._false_accepts:,} of them"
        )


def estimate_training(
    recipe: Recipe, folder: Path, val: Path | None, device: str
) -> TrainingEstimate:
    picked = nimark.pick_device(device)
    stages_s = stages.estimate_s(recipe, gather_covers(recipe, folder, val).train, picked)
    return TrainingEstimate(stages_s, sum(stages_s.values()))


def train_to_file(
    recipe: Recipe,
    folder: Path,
    out: Path,
    *,
    val: Path | None = None,
    chosen_on: Sequence[Path] = (),
    device: str = "auto",
) -> TrainingReport | None:
    """Train, or resume an interrupted call. The extra processes of `torchrun` get None."""
    state_path = out.with_name(f"{out.name}.resume")
    with training_processes(device) as group, ExitStack() as stack:
        if group.is_main:
            busy = f"{out}: another process is training it. Wait, or stop that one."
            stack.enter_context(weights_lock(out, busy))
            if out.exists():
                raise LabError(f"{out}: exists, and keys may depend on it. Choose another --out.")
        also_seen = [each for path in chosen_on for each in folder_fingerprints(path)]
        covers = gather_covers(recipe, folder, val)
        if group.is_main and state_path.exists():
            note(f"Resuming from {state_path}.")
        model = stages.train(
            recipe,
            covers.train,
            covers.validation,
            group=group,
            state_path=state_path,
            report=_StageBars(stack).show if group.is_main else lambda step: None,
        )
        if not group.is_main:
            return None
        add_seen_covers(model, [*covers.seen, *also_seen])
        provenance = model.info.provenance | {
            "training_covers": len(covers.train),
            "validation_covers": len(covers.validation),
            "generated_seeds": [recipe.generated_seeds.start, recipe.generated_seeds.stop],
        }
        info = model.info = model.info.model_copy(update={"provenance": provenance})
        save_weights(model, out, state_path)
    if info.clean_ber or info.false_accepts:
        _log.warning("this model misreads clean covers or accepts wrong ones. Do not rely on it.")
    rates = info.model_dump(include={"threshold", "closest_wrong", "mean_wrong", "clean_ber"})
    percent = {name: 100 * rate for name, rate in rates.items()}
    counts = info.model_dump(include={"wrong_pairs", "false_accepts"})
    return TrainingReport(str(out), model.hash, model.key_hash, **percent, **counts)


class _StageBars:
    """A progress bar for each stage, with a moving average of its loss."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._bars: dict[str, Bar] = {}
        self._loss = 0.0

    def show(self, step: stages.Step) -> None:
        loss = step.loss or 0.0
        if step.stage not in self._bars:
            self._bars[step.stage] = self._stack.enter_context(progress_bar(step.stage))
            self._loss = loss
        self._loss += 0.1 * (loss - self._loss)
        remark = "" if step.loss is None else f"loss {self._loss:.4f}"
        self._bars[step.stage](step.done, step.steps, remark)
        if step.done == step.steps:
            self._bars[step.stage].close()
            note(f"{step.stage}: {step.steps} steps done.  {remark}".rstrip())
