"""Training from a recipe and folders of pictures to a weights file."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import nimark
from lab.errors import LabError
from lab.formatting import format_duration
from lab.progress import Bar, note, progress_bar
from lab.training.covers import folder_fingerprints, gather_covers
from lab.training.output import Output, save_weights, training_processes, weights_lock
from nimark.embedding.model import EmbeddingModel
from nimark.embedding.recipe import EmbeddingRecipe
from nimark.embedding.training.steps import estimate_embedding_s, train_embedding
from nimark.recipe import Recipe
from nimark.training import stages
from nimark.training.resuming import Step

_log = logging.getLogger(__name__)


def estimate_training(
    recipe: Recipe | EmbeddingRecipe, folder: Path, val: Path | None, device: str
) -> Output:
    picked, covers = nimark.pick_device(device), gather_covers(recipe, folder, val).train
    if isinstance(recipe, EmbeddingRecipe):
        stages_s = estimate_embedding_s(recipe, covers, picked)
    else:
        stages_s = stages.estimate_s(recipe, covers, picked)
    total_s = sum(stages_s.values())
    times_s = stages_s | {"In all": total_s}
    text = "\n".join(f"{name}: about {format_duration(time_s)}" for name, time_s in times_s.items())
    return Output({"stages_s": stages_s, "total_s": total_s}, text)


def train_to_file(
    recipe: Recipe | EmbeddingRecipe,
    folder: Path,
    out: Path,
    val: Path | None,
    chosen_on: Sequence[Path],
    device: str,
) -> Output | None:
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
        train = (
            partial(train_embedding, recipe)
            if isinstance(recipe, EmbeddingRecipe)
            else partial(stages.train, recipe)
        )
        model: nimark.Model | EmbeddingModel = train(
            covers.train,
            covers.validation,
            group=group,
            state_path=state_path,
            report=_StageBars(stack).show if group.is_main else lambda step: None,
        )
        if not group.is_main:
            return None
        model.info = model.info.extended(
            [*covers.seen, *also_seen],
            training_covers=len(covers.train),
            validation_covers=len(covers.validation),
            generated_seeds=[recipe.generated_seeds.start, recipe.generated_seeds.stop],
        )
        save_weights(model, out, state_path)
    return _describe(model, out)


def _describe(model: nimark.Model | EmbeddingModel, out: Path) -> Output:
    info = model.info
    rates = info.model_dump(include={"threshold", "closest_wrong", "mean_wrong", "clean_ber"})
    data: dict[str, Any] = {"path": str(out), "hash": model.hash}
    lines = [
        f"Wrote {out}. Give that path to --method.",
        f"BER on clean validation covers: {info.clean_ber:.2%}",
    ]
    if isinstance(model, EmbeddingModel):
        measured: dict[str, Any] = info.provenance
        rates["noisy_ber"], data["psnr_db"] = measured["noisy_ber"], measured["psnr_db"]
        lines.append(f"BER under the recipe's noise: {rates['noisy_ber']:.2%}")
        lines.append(f"PSNR of the marked validation covers: {data['psnr_db']:.2f} dB")
        unreliable = rates["clean_ber"] > info.threshold
    else:
        data["key_hash"] = model.key_hash
        unreliable = bool(info.clean_ber or info.false_accepts)
    if unreliable:
        _log.warning("this model misreads clean covers or accepts wrong ones. Do not rely on it.")
    lines += [
        f"Wrong pairs: {info.wrong_pairs:,}, mean {info.mean_wrong:.2%}, "
        f"closest {info.closest_wrong:.2%}",
        f"Threshold: {info.threshold:.2%}, which accepts {info.false_accepts:,} of them",
    ]
    percent = {name: 100 * rate for name, rate in rates.items()}
    return Output(data | percent | {"wrong_pairs": info.wrong_pairs}, "\n".join(lines))


class _StageBars:
    """A progress bar for each stage, with a moving average of its loss."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._bars: dict[str, Bar] = {}
        self._loss = 0.0

    def show(self, step: Step) -> None:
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
