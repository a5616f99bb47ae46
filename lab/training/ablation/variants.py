"""The recipes that an ablation compares. Each differs from its reference in one thing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lab.errors import LabError
from nimark.noise import LAYERS
from nimark.recipe import Recipe
from rigs.settings import did_you_mean

REFERENCE = "reference"
_RANDOM_REFERENCE = "random-reference"
_NOISE_LABELS = {
    "paper": "the paper's",
    "stegastamp": "StegaStamp",
    "pimog": "PIMoG",
    "ssds-style": "SSDS-style",
}


class Variant(NamedTuple):
    name: str
    module: str
    label: str
    recipe: Recipe
    reference: str | None = REFERENCE


def list_variants(
    recipe: Recipe, fitted: Sequence[Path] = (), only: Sequence[str] = ()
) -> list[Variant]:
    """List the variants in the order of the paper's tables, or `only` some and their references."""
    _check(recipe)
    # A closed-form start would give the model what the estimator and the fusion should learn.
    random = _change(recipe, "stage1", start="random")
    baseline = REFERENCE if random == recipe else _RANDOM_REFERENCE
    cat_conv = _change(random, "key", fusion="cat-conv")
    ste = _change(random, "stage1", estimator="ste")
    variants = [
        Variant("cat-conv", "Architecture", "Cat + Conv fusion", cat_conv, baseline),
        Variant("ste", "Gradient", "STE", ste, baseline),
    ]
    if random != recipe:
        variants.append(Variant(baseline, "Reference", "random start", random, None))
    joint = recipe.model_copy(update={"strategy": "joint"})
    variants += [
        *_noise_variants(recipe, fitted),
        Variant("stage-1-only", "Strategy", "Stage 1 only", first_stage(recipe)),
        Variant("joint", "Strategy", "joint training", joint),
        Variant(REFERENCE, "Reference", "the recipe", recipe, None),
    ]
    return _choose(variants, only)


def first_stage(recipe: Recipe) -> Recipe:
    """Return the recipe of Stage 1 alone. A random start uses no noise, so layers share it."""
    noise = recipe.noise if recipe.stage1.start == "fit" else Recipe().noise
    return recipe.model_copy(update={"strategy": "stage-1-only", "noise": noise})


def _noise_variants(recipe: Recipe, fitted: Sequence[Path]) -> list[Variant]:
    layers = {f"noise:{name}": (_NOISE_LABELS.get(name, name), name) for name in LAYERS}
    for path in dict.fromkeys(path.resolve() for path in fitted):
        if path.suffix != ".safetensors":
            raise LabError(f"{path}: --noise takes a .safetensors file that `fit-noise` wrote.")
        if f"fitted:{path.stem}" in layers:
            raise LabError(f"{path}: another --noise file has the same name. Rename one.")
        layers[f"fitted:{path.stem}"] = f"fitted: {path.stem}", str(path)
    return [
        Variant(name, "Noise layer", label, recipe.model_copy(update={"noise": (layer,)}))
        for name, (label, layer) in layers.items()
        if set(recipe.noise) != {layer}
    ]


def _choose(variants: list[Variant], only: Sequence[str]) -> list[Variant]:
    groups = {name: name.partition(":")[0] for name in (variant.name for variant in variants)}
    for name in only:
        if name not in (*groups, *groups.values()):
            raise LabError(
                f"--only: this recipe has no variant {name!r}. {did_you_mean(name, groups)}"
            )
    wanted = [v for v in variants if not only or v.name in only or groups[v.name] in only]
    needed = {name for variant in wanted for name in (variant.name, variant.reference)}
    return [variant for variant in variants if variant.name in needed]


def _check(recipe: Recipe) -> None:
    plain = ("two-stage", "xor", "sg-xor")
    if (recipe.strategy, recipe.key.fusion, recipe.stage1.estimator) != plain:
        raise LabError(
            "`ablate` varies the strategy, the fusion and the estimator itself. "
            "Take those three out of the recipe."
        )
    if not (recipe.stage1.epochs and recipe.stage2.epochs):
        raise LabError("`ablate` compares both stages. Give each some epochs in the recipe.")


def _change(recipe: Recipe, table: str, **values: Any) -> Recipe:
    return recipe.model_copy(update={table: getattr(recipe, table).model_copy(update=values)})
