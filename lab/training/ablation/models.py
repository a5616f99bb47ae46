"""An ablation's models, each stored under the hash of all that trains it.

So a repeated command resumes, more seeds or variants reuse the earlier ones, and a Stage 1 that
several variants have in common is trained once.
"""

import hashlib
import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import torch
from filelock import FileLock, Timeout

import nimark
from captures.store import remove_leftover
from lab.progress import progress_bar
from lab.training.ablation.variants import first_stage
from lab.training.covers import TrainingCovers
from nimark.noise.fitted import fitted_layers
from nimark.recipe import Recipe
from nimark.training import stages
from nimark.training.processes import ProcessGroup


class Models:
    def __init__(
        self, folder: Path, covers: TrainingCovers, device: torch.device, say: Callable[[str], None]
    ) -> None:
        self._folder, self._covers, self._device, self._say = folder, covers, device, say
        self._inputs = hashlib.sha256(json.dumps([version("nimark-lab"), covers.seen]).encode())
        for pixels in (covers.train, covers.validation):
            self._inputs.update(pixels.contiguous().numpy().data)

    def path(self, recipe: Recipe) -> Path:
        fitted = fitted_layers(recipe.noise)
        noise = tuple(fitted[name].hash if name in fitted else name for name in recipe.noise)
        digest = self._inputs.copy()
        settings = recipe.model_copy(update={"noise": noise})
        digest.update(settings.model_dump_json(exclude={"accumulate"}).encode())
        return self._folder / f"{digest.hexdigest()[:20]}.safetensors"

    def get(self, recipe: Recipe, title: str) -> Path:
        """The weights file, trained now if need be."""
        path = self.path(recipe)
        if path.exists():
            return path
        stage1 = None
        if recipe.strategy == "two-stage":
            stage1 = nimark.load(self.get(first_stage(recipe), title))
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_name(f".{path.name}.lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            self._say(f"{title}: waiting for another process that trains it.")
            lock.acquire()
        try:
            if not path.exists():
                self._train(recipe, stage1, path, title)
        finally:
            lock.release()
        return path

    def estimate_s(self, recipes: list[Recipe]) -> float:
        """Seconds of training steps for those that are missing. Seeds of one recipe take alike."""
        shared = [first_stage(recipe) for recipe in recipes if recipe.strategy == "two-stage"]
        timed: dict[Recipe, float] = {}
        total_s = 0.0
        for recipe in {*recipes, *shared}:
            if self.path(recipe).exists():
                continue
            kind = recipe.model_copy(update={"seed": 0})
            if kind not in timed:
                *_, timed[kind] = stages.estimate_s(kind, self._covers.train, self._device).values()
            total_s += timed[kind]
        return total_s

    def _train(self, recipe: Recipe, stage1: nimark.Model | None, path: Path, title: str) -> None:
        state_path = path.with_name(f"{path.name}.resume")
        stage = {"two-stage": "Stage 2", "stage-1-only": "Stage 1"}.get(recipe.strategy, "Joint")
        self._say(f"{title}: {stage}{', resumed' if state_path.exists() else ''}")
        with progress_bar(title) as bar:
            model = stages.train(
                recipe,
                self._covers.train,
                self._covers.validation,
                team=ProcessGroup(self._device),
                state_path=state_path,
                stage1_from=stage1,
                report=lambda progress: bar(progress.done, progress.steps, progress.stage),
            )
        seen = tuple(sorted({*model.info.seen_covers, *self._covers.seen}))
        model.info = model.info.model_copy(update={"seen_covers": seen})
        nimark.save(model, path)
        remove_leftover(state_path)
