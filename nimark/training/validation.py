"""Setting a model's threshold on covers that did not train it."""

import torch
from torch import Tensor

from nimark.info import Info
from nimark.metrics import bit_error_rate, threshold_from, wrong_pair_bers
from nimark.model import Model
from nimark.training.loop import seeded_generator


def validate(model: Model, covers: Tensor) -> Info:
    """Return `model.info` with the results on these covers, which must be different pictures."""
    shape = len(covers), model.message_bits
    messages = torch.randint(2, shape, generator=seeded_generator("validation")).byte()
    keys, features = model.register(covers, messages), model.features(covers)
    wrong = wrong_pair_bers(model.read, keys, messages, features)
    threshold = threshold_from(wrong)
    results = {
        "threshold": threshold,
        "wrong_pairs": len(wrong),
        "false_accepts": int((wrong <= threshold).sum()),
        "closest_wrong": float(wrong.min()),
        "mean_wrong": float(wrong.mean()),
        "clean_ber": float(bit_error_rate(model.read(keys, features), messages).mean()),
    }
    return model.info.model_copy(update=results)
