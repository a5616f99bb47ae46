"""Reading a recipe by its name or from a file."""

from pathlib import Path
from typing import Any

from lab.errors import LabError
from nimark.embedding.recipe import EMBEDDING_RECIPES, EmbeddingRecipe, shipped_embedding_recipe
from nimark.noise import LAYERS, noise_layer
from nimark.recipe import SHIPPED_RECIPES, Recipe, shipped_recipe
from rigs.settings import did_you_mean, read_toml, validate

_NAMES = (*SHIPPED_RECIPES, *EMBEDDING_RECIPES)


def read_recipe(name: str, seed: int | None = None) -> Recipe | EmbeddingRecipe:
    """Read a shipped recipe or a TOML file. A file with `base = "paper"` has only its changes."""
    path = Path(name)
    if name in _NAMES:
        values: dict[str, Any] = {"base": name}
    elif path.is_file():
        values = read_toml(path)
    else:
        raise LabError(f"there is no recipe {name!r}. {did_you_mean(name, _NAMES)}")
    base = values.pop("base", None)
    if base is not None:
        if base not in _NAMES:
            raise LabError(f"{name}: base = {base!r}. {did_you_mean(str(base), _NAMES)}")
        shipped = shipped_recipe if base in SHIPPED_RECIPES else shipped_embedding_recipe
        values = _merge(shipped(base).model_dump(), values)
    values |= {} if seed is None else {"seed": seed}
    embeds = "network" in values and base not in SHIPPED_RECIPES
    recipe = validate(EmbeddingRecipe, values, name) if embeds else validate(Recipe, values, name)
    noise = tuple(_resolve_layer(layer, path) for layer in recipe.noise)
    return recipe.model_copy(update={"noise": noise})


def read_nimark_recipe(name: str) -> Recipe:
    if isinstance(recipe := read_recipe(name), EmbeddingRecipe):
        raise LabError(f"{name} trains an embedding network. Give a recipe of a NiMark model.")
    return recipe


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    tables = {
        key: base[key] | value
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | tables


def _resolve_layer(name: str, recipe_path: Path) -> str:
    if name in LAYERS:
        return name
    if not name.endswith(".safetensors"):
        raise LabError(f"{recipe_path}: unknown noise layer {name!r}. {did_you_mean(name, LAYERS)}")
    path = str((recipe_path.parent / name.replace("\\", "/")).resolve())
    noise_layer(path)  # Refuses a missing or damaged file.
    return path
