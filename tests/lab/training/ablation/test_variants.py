from pathlib import Path

import pytest

from lab.errors import LabError
from lab.training.ablation.variants import first_stage, list_variants
from nimark.recipe import Recipe


def by_name(recipe, **options):
    return {variant.name: variant for variant in list_variants(recipe, **options)}


def settings(recipe):
    tables = recipe.model_dump()
    for table in ("key", "stage1", "stage2", "restorer"):
        tables |= {f"{table}.{key}": value for key, value in tables.pop(table).items()}
    return set(tables.items())


@pytest.mark.parametrize("start", ["fit", "random"])
def test_each_variant_differs_from_its_reference_in_one_setting(start):
    recipe = Recipe(noise=["screen", "paper"], stage1={"start": start})
    variants = by_name(recipe, fitted=[Path("bench.safetensors")])
    compared = [variant for variant in variants.values() if variant.reference]
    assert len(compared) == 10
    for variant in compared:
        changed = dict(settings(variant.recipe) - settings(variants[variant.reference].recipe))
        if (variant.name, start) == ("stage-1-only", "random"):
            del changed["noise"]  # which it never meets
        assert len(changed) == 1


def test_the_fusion_and_the_estimator_start_from_random_weights_like_their_reference():
    variants = by_name(Recipe(stage1={"start": "fit"}), only=["cat-conv", "ste"])
    assert list(variants) == ["cat-conv", "ste", "random-reference"]
    assert {variant.recipe.stage1.start for variant in variants.values()} == {"random"}


@pytest.mark.parametrize(("start", "stages"), [("random", 1), ("fit", 5)])
def test_noise_layers_share_stage_1_unless_its_start_is_fitted_to_them(start, stages):
    variants = list_variants(Recipe(stage1={"start": start}), only=["noise"])
    assert len(variants) == 5
    assert len({first_stage(variant.recipe) for variant in variants}) == stages


@pytest.mark.parametrize(
    ("recipe", "options", "words"),
    [
        (Recipe(strategy="joint"), {}, "varies the strategy"),
        (Recipe(stage2={"epochs": 0}), {}, "both stages"),
        (Recipe(), {"only": ["joynt"]}, "joint"),
        (Recipe(), {"fitted": [Path("pimog")]}, "fit-noise"),
        (Recipe(), {"fitted": [Path("a/x.safetensors"), Path("b/x.safetensors")]}, "same name"),
    ],
)
def test_refusals(recipe, options, words):
    with pytest.raises(LabError, match=words):
        list_variants(recipe, **options)
