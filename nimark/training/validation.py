"""Fixes a model's threshold from covers that did not train it."""

import torch
from torch import Tensor

from nimark.info import Info
from nimark.metrics import bit_error_rate, threshold_from, wrong_pair_bers
from nimark.model import Model
from nimark.training.loop import seeded


def validate(model: Model, covers: Tensor) -> Info:
    """`model.info` with the figures of these covers, which must all be different pictures."""
    messages = torch.randint(2, (len(covers), model.message_bits), generator=seeded("validation"))
    messages = messages.byte()
    keys, features = model.register(covers, messages), model.features(covers)
    wrong = wrong_pair_bers(model.read, keys, messages, features)
    threshold = threshold_from(wrong)
    figures = {
        "threshold": threshold,
        "wrong_pairs": len(wrong),
        "false_accepts": int((wrong <= threshold).sum()),
        "closest_wrong": float(wrong.min()),
        "mean_wrong": float(wrong.mean()),
        "clean_ber": float(bit_error_rate(model.read(keys, features), messages).mean()),
    }
    return model.info.model_copy(update=figures)
