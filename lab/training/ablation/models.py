"""An ablation's models, each stored under a hash of its recipe and covers.

So a repeated command resumes, more seeds or variants reuse the earlier ones, and a Stage 1 that
several variants have in common is trained once.
"""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

import torch

import nimark
from lab.progress import note, progress_bar
from lab.training.ablation.variants import first_stage
from lab.training.covers import TrainingCovers
from lab.training.output import save_weights, weights_lock
from nimark.noise import fitted_layers
from nimark.recipe import Recipe
from nimark.training import stages
from nimark.training.processes import ProcessGroup


class ModelStore:
    def __init__(self, folder: Path, covers: TrainingCovers, device: torch.device) -> None:
        self._folder, self._covers, self._device = folder, covers, device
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
        """Return the weights file, after training it if it is missing."""
        path = self.path(recipe)
        if path.exists():
            return path
        stage1 = None
        if recipe.strategy == "two-stage":
            stage1 = nimark.load(self.get(first_stage(recipe), title))
        with weights_lock(path, f"{title}: waiting for another process that trains it.", wait=True):
            if not path.exists():
                self._train(recipe, stage1, path, title)
        return path

    def estimate_s(self, recipes: list[Recipe]) -> float:
        """Estimate the training time of the missing models. Recipes are timed for one seed."""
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
        note(f"{title}: {stage}{', resumed' if state_path.exists() else ''}")
        with progress_bar(title) as bar:
            model = stages.train(
                recipe,
                self._covers.train,
                self._covers.validation,
                group=ProcessGroup(self._device),
                state_path=state_path,
                stage1_from=stage1,
                report=lambda step: bar(step.done, step.steps, step.stage),
            )
        model.info = model.info.extended(self._covers.seen)
        save_weights(model, path, state_path)
