"""Training every variant with every seed, and scoring all on the same captures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import nimark
from captures.catalog import Catalog
from captures.catalog.runs import Run
from captures.fingerprint import same_picture
from lab.data.pairs import list_pairs
from lab.errors import LabError
from lab.methods.torch_adapter import load_nimark
from lab.scoring.scores import Scores
from lab.scoring.update import score_runs
from lab.training.ablation.models import Models
from lab.training.ablation.variants import Variant
from lab.training.covers import gather_covers
from nimark.noise.fitted import fitted_layers
from nimark.recipe import Recipe


@dataclass(frozen=True)
class Trial:
    """One variant with one seed."""

    variant: Variant
    seed: int
    path: Path
    clean_ber: float
    """In percent, on the validation covers."""
    scores: Scores


class Study:
    """Building one checks all its inputs, so that a mistake shows before the first training."""

    def __init__(
        self,
        catalog: Catalog,
        runs: Sequence[Run],
        variants: Sequence[Variant],
        seeds: Sequence[int],
        *,
        folder: Path,
        val: Path | None,
        device: str,
        say: Callable[[str], None],
    ) -> None:
        self._catalog, self._runs, self._device, self._say = catalog, runs, device, say
        self._plan = [(variant, seed) for seed in seeds for variant in variants]
        place = nimark.pick_device(device)
        fitted = fitted_layers(name for variant in variants for name in variant.recipe.noise)
        # What one variant has seen is left out for all, or their rows would rest on other covers.
        seen = [mark for layer in fitted.values() for mark in layer.origin.seen_covers]
        self._require_unseen(seen)
        covers = gather_covers(variants[0].recipe, folder, val, say)
        self._seen = (*seen, *covers.seen)
        self._require_unseen(self._seen)
        self._models = Models(catalog.folder / "ablations", covers, place, say)
        self.training_covers = len(covers.train)

    def missing(self) -> tuple[int, float]:
        """How many models are not trained yet, and the seconds that their steps will take."""
        recipes = [_seeded(variant, seed) for variant, seed in self._plan]
        count = sum(not self._models.path(recipe).exists() for recipe in recipes)
        return count, self._models.estimate_s(recipes)

    def run(self) -> list[Trial]:
        trials = []
        for number, (variant, seed) in enumerate(self._plan, 1):
            name = f"{variant.name}, seed {seed}"
            path = self._models.get(_seeded(variant, seed), f"[{number}/{len(self._plan)}] {name}")
            method = replace(load_nimark(name, str(path), self._device), seen_covers=self._seen)
            scores = score_runs(self._catalog, self._runs, method)
            # The tables need no weights, and dozens of full-size models would not fit a GPU.
            weightless = load_nimark(name, str(path), "cpu", deferred=True)
            scores = replace(scores, method=replace(weightless, seen_covers=self._seen))
            trials.append(Trial(variant, seed, path, 100 * method.model.info.clean_ber, scores))
        return trials

    def _require_unseen(self, seen: Sequence[str]) -> None:
        names = ", ".join(run.name for run in self._runs)
        pairs = list_pairs(self._catalog, self._runs, {})
        covers = {pair.cover_id: pair.picture_id for pair in pairs if pair.marked_by is None}
        if len(set(covers.values())) < 2:
            raise LabError(f"{names}: U-BER needs photos of two or more covers. Name another run.")
        marks = dict(map(tuple, self._catalog.rows("SELECT id, fingerprint FROM covers")))
        known = {covers[id_] for id_ in covers if same_picture(marks[id_], seen).any()}
        if len(set(covers.values()) - known) < 2:
            raise LabError(
                f"{names}: fewer than two of its covers are new, as the others train a model or a "
                "noise layer here. Score on a run of other covers."
            )


def _seeded(variant: Variant, seed: int) -> Recipe:
    return variant.recipe.model_copy(update={"seed": seed})
