"""Training every variant with every seed, and scoring all on the same captures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import nimark
from captures.catalog import Catalog, Run, similar_pictures
from lab.data.pairs import list_pairs
from lab.errors import LabError
from lab.formatting import format_duration
from lab.methods.torch_adapter import load_nimark
from lab.scoring.update import score_runs
from lab.tables import Format
from lab.training.ablation.models import ModelStore
from lab.training.ablation.tables import Trial, render_ablation
from lab.training.ablation.variants import Variant
from lab.training.covers import gather_covers
from lab.training.output import Output
from nimark.noise import fitted_layers


class Ablation:
    """The constructor checks all inputs, so that a mistake shows before the first training."""

    def __init__(
        self,
        catalog: Catalog,
        runs: Sequence[Run],
        variants: Sequence[Variant],
        seeds: int,
        folder: Path,
        val: Path | None,
        device: str,
    ) -> None:
        self._catalog, self._runs, self._device = catalog, runs, device
        # The variants have the same first seed and the same covers.
        self._variants, recipe = variants, variants[0].recipe
        self._seeds = [(recipe.seed + offset) % 2**32 for offset in range(seeds)]
        self._plan = [
            (variant, variant.recipe.model_copy(update={"seed": seed}))
            for seed in self._seeds
            for variant in variants
        ]
        picked = nimark.pick_device(device)
        fitted = fitted_layers(name for variant in variants for name in variant.recipe.noise)
        # What one variant has seen is left out for all, so that all rows use the same covers.
        self._seen = [each for layer in fitted.values() for each in layer.origin.seen_covers]
        self._require_unseen_covers()  # Early, since reading the covers takes long.
        self._covers = gather_covers(recipe, folder, val)
        self._seen += self._covers.seen
        self._require_unseen_covers()
        self._models = ModelStore(catalog.folder / "ablations", self._covers, picked)

    def estimate(self) -> Output:
        """Count the models that are not trained yet, and estimate the time of their steps."""
        names = [variant.name for variant in self._variants]
        recipes = [recipe for _, recipe in self._plan]
        missing = sum(not self._models.path(recipe).exists() for recipe in recipes)
        total_s = self._models.estimate_s(recipes)
        return Output(
            {"variants": names, "seeds": self._seeds, "missing": missing, "total_s": total_s},
            f"Variants: {', '.join(names)}\n"
            f"{missing} of {len(recipes)} models to train: about {format_duration(total_s)}",
        )

    def run(self, format: Format) -> Output:
        """Train and score what is missing, and return the tables."""
        self._catalog.require_writable()
        trials = []
        for number, (variant, recipe) in enumerate(self._plan, 1):
            name = f"{variant.name}, seed {recipe.seed}"
            path = self._models.get(recipe, f"[{number}/{len(self._plan)}] {name}")
            method = load_nimark(name, str(path), self._device)
            leave_out = similar_pictures(self._catalog, self._seen)
            scores = score_runs(self._catalog, self._runs, method, leave_out=leave_out)
            # The tables need no weights, and dozens of full-size models would not fit a GPU.
            scores = replace(scores, method=load_nimark(name, str(path), "cpu", deferred=True))
            clean_ber = 100 * method.model.info.clean_ber
            trials.append(Trial(variant, recipe.seed, path, clean_ber, scores))
        return render_ablation(trials, len(self._covers.train), format)

    def _require_unseen_covers(self) -> None:
        names = ", ".join(run.name for run in self._runs)
        pairs = list_pairs(self._catalog, self._runs, {})
        pictures = {pair.picture_id for pair in pairs if pair.marked_by is None}
        if len(pictures) < 2:
            raise LabError(f"{names}: U-BER needs photos of two or more covers. Name another run.")
        if len(pictures - similar_pictures(self._catalog, self._seen)) < 2:
            raise LabError(
                f"{names}: fewer than two of its covers are new, as the others train a model or a "
                "noise layer here. Score on a run of other covers."
            )
