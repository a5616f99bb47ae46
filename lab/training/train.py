"""Training from files: a recipe and folders of pictures in, a weights file out."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import nimark
from captures.store import remove_leftover
from lab.errors import LabError
from lab.progress import Bar, progress_bar
from lab.training.covers import Warn, gather_covers, picture_paths, read_covers
from lab.training.lock import weights_lock
from nimark.noise import LAYERS, noise_layer
from nimark.recipe import SHIPPED_RECIPES, Recipe, shipped_recipe
from nimark.training import stages
from nimark.training.processes import join_process_group
from rigs.settings import did_you_mean, read_toml, validate


def read_recipe(name: str, seed: int | None = None) -> Recipe:
    """A shipped recipe, or a TOML file. With `base = "paper"`, a file holds only its changes."""
    path = Path(name)
    if name in SHIPPED_RECIPES:
        values: dict[str, Any] = {"base": name}
    elif path.is_file():
        values = read_toml(path)
    else:
        raise LabError(f"there is no recipe {name!r}. {did_you_mean(name, SHIPPED_RECIPES)}")
    base = values.pop("base", None)
    if base is not None:
        if base not in SHIPPED_RECIPES:
            raise LabError(f"{name}: base = {base!r}. {did_you_mean(str(base), SHIPPED_RECIPES)}")
        values = _merge(shipped_recipe(base).model_dump(), values)
    recipe = validate(Recipe, values if seed is None else values | {"seed": seed}, name)
    return recipe.model_copy(update={"noise": tuple(_layer(n, path) for n in recipe.noise)})


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    tables = {
        key: base[key] | value
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | tables


def _layer(name: str, recipe_path: Path) -> str:
    if name in LAYERS:
        return name
    if not name.endswith(".safetensors"):
        raise LabError(f"{recipe_path}: unknown noise layer {name!r}. {did_you_mean(name, LAYERS)}")
    path = str((recipe_path.parent / name.replace("\\", "/")).resolve())
    noise_layer(path)
    return path


def estimate_training_s(
    recipe: Recipe, folder: Path, val: Path | None, device: str, warn: Warn
) -> dict[str, float]:
    place = nimark.pick_device(device)
    return stages.estimate_s(recipe, gather_covers(recipe, folder, val, warn).train, place)


def train_to_file(
    recipe: Recipe,
    folder: Path,
    out: Path,
    *,
    val: Path | None = None,
    chosen_on: Sequence[Path] = (),
    device: str = "auto",
    warn: Warn,
) -> nimark.Model | None:
    """Train, or finish an interrupted training. Under `torchrun`, the others return None."""
    state_path = out.with_name(f"{out.name}.resume")
    with join_process_group(device) as team, ExitStack() as stack:
        warn = warn if team.is_main else lambda message: None
        if team.is_main:
            stack.enter_context(_claim(out))
        chosen = [read_covers(picture_paths(path), 1, warn) for path in chosen_on]
        covers = gather_covers(recipe, folder, val, warn)
        if state_path.exists():
            warn(f"Resuming from {state_path}.")
        bars = _StageBars(stack, warn)
        model = stages.train(
            recipe,
            covers.train,
            covers.validation,
            team=team,
            state_path=state_path,
            report=bars.show if team.is_main else lambda progress: None,
        )
        if not team.is_main:
            return None
        seen = {*covers.seen, *(mark for each in chosen for mark in each.fingerprints)}
        seen.update(model.info.seen_covers)
        provenance = model.info.provenance | {
            "training_covers": len(covers.train),
            "validation_covers": len(covers.validation),
            "generated_seeds": [recipe.generated_seeds.start, recipe.generated_seeds.stop],
        }
        record = {"seen_covers": tuple(sorted(seen)), "provenance": provenance}
        model.info = model.info.model_copy(update=record)
        nimark.save(model, out)
        remove_leftover(state_path)
    return model


@contextmanager
def _claim(out: Path) -> Iterator[None]:
    with weights_lock(out, f"{out}: another process is training it. Wait, or stop that one."):
        if out.exists():
            raise LabError(f"{out}: exists, and keys may depend on it. Choose another --out.")
        yield


class _StageBars:
    def __init__(self, stack: ExitStack, say: Warn) -> None:
        self._stack, self._say = stack, say
        self._bars: dict[str, Bar] = {}
        self._loss = 0.0

    def show(self, progress: stages.Progress) -> None:
        loss = progress.loss or 0.0
        if progress.stage not in self._bars:
            self._bars[progress.stage] = self._stack.enter_context(progress_bar(progress.stage))
            self._loss = loss
        self._loss += 0.1 * (loss - self._loss)
        remark = "" if progress.loss is None else f"loss {self._loss:.4f}"
        self._bars[progress.stage](progress.done, progress.steps, remark)
        if progress.done == progress.steps:
            self._bars[progress.stage].close()
            self._say(f"{progress.stage}: {progress.steps} steps done.  {remark}".rstrip())
