"""Verifying a lab's models, for `catalog check`, `backup` and `merge`."""

import re
from collections.abc import Callable
from pathlib import Path

from captures.catalog import Catalog, is_training_state, planned_methods
from lab.methods.registry import method_names
from lab.methods.variants import split_variant


def check_model(path: Path) -> str | None:
    """Return what is wrong with a model, a noise layer or a training state, or None."""
    import nimark.embedding
    from nimark.embedding.header import is_embedding
    from nimark.noise.fitted import load_fitted
    from nimark.tensor_files import read_header, read_tensors

    def load_state(state: Path) -> object:
        return read_tensors(state, "training state")

    def load_model(model: Path) -> object:
        embeds = is_embedding(read_header(model, "model"))
        return nimark.embedding.load(model) if embeds else nimark.load(model)

    loaders: list[Callable[[Path], object]] = [load_model, load_fitted]
    errors = []
    for load in [load_state] if is_training_state(path.name) else loaders:
        try:
            load(path)
        except nimark.NimarkError as error:
            errors.append(str(error).removeprefix(f"{path}: "))
        else:
            return None
    return f"does not load: {errors[0]}"


def missing_models(catalog: Catalog) -> tuple[list[str], list[str]]:
    """Return problems for the lab's own models that are gone, and notes for unknown methods."""
    known = set(method_names(catalog.folder))
    # Fine-tuning leaves a sheet of pictures beside each model.
    tuned = {sheet.stem for sheet in catalog.folder.glob("reports/finetune/*.png")} - known
    problems, notes = [], []
    for run, planned, method_hash in planned_methods(catalog):
        name, variant = split_variant(planned)
        if name in known or any(sign in name for sign in ":/\\"):  # a plug-in or a folder
            continue
        # A file that a run copied in ends in its hash. The run has only that of a variant.
        ending = "[0-9a-f]{8}" if variant else re.escape((method_hash or "")[:8])
        if (ending and re.search(f"-{ending}$", name)) or name in tuned:
            problems.append(f"models/{name}.safetensors is missing (the run {run} uses it)")
        else:
            notes.append(f"The run {run} uses {name}, which is neither in models/ nor installed.")
    notes += [f"{name} was fine-tuned here, and is not in models/." for name in sorted(tuned)]
    return problems, notes
