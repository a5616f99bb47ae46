"""Measuring an embedding network on covers that did not train it."""

import torch
from torch import Tensor

from nimark.embedding.model import EmbeddingModel
from nimark.embedding.recipe import EmbeddingRecipe
from nimark.info import Info
from nimark.metrics import bit_error_rate, wrong_pair_bers
from nimark.noise import noise_layer
from nimark.pictures import as_float, stretch
from nimark.training.loop import seeded_generator

# Some layers draw their strength once for a batch, so small batches give a steadier mean.
_BATCH = 4


def validate_embedding(model: EmbeddingModel, recipe: EmbeddingRecipe, covers: Tensor) -> Info:
    """Return `model.info` with the results on uint8 covers, clean and under the recipe's noise."""
    generator = seeded_generator("validation")
    messages = torch.randint(2, (len(covers), model.message_bits), generator=generator).byte()
    layers = [noise_layer(name) for name in recipe.noise]
    clean, noisy, squares = [], [], []
    for number, (part, bits) in enumerate(
        zip(covers.split(_BATCH), messages.split(_BATCH), strict=True)
    ):
        marked = model.embed(part, bits)
        photos = layers[number % len(layers)](stretch(marked, model.facts.side_px), generator)
        clean.append(model.decode(marked))
        noisy.append(model.decode(photos))
        squares.append((as_float(marked) - as_float(part)).square().mean((1, 2, 3)))
    wrong = wrong_pair_bers(lambda _, bits: bits, messages, messages, torch.cat(clean))
    results = {
        "wrong_pairs": len(wrong),
        "false_accepts": int((wrong <= model.info.threshold).sum()),
        "closest_wrong": float(wrong.min()),
        "mean_wrong": float(wrong.mean()),
        "clean_ber": float(bit_error_rate(torch.cat(clean), messages).mean()),
    }
    return model.info.model_copy(update=results).extended(
        (),
        noisy_ber=float(bit_error_rate(torch.cat(noisy), messages).mean()),
        psnr_db=float(-10 * torch.cat(squares).clamp(min=1e-10).log10().mean()),
    )
