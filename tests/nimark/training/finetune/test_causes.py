import pytest
import torch

import nimark
from lab.training.finetune.advice import advise
from nimark.training.augment import transform
from nimark.training.finetune.causes import error_causes
from nimark.tuned.inputs import photo_maps
from tests.nimark.training.finetune.made_pairs import covers_of

Y, X = torch.meshgrid(*[torch.arange(64.0)] * 2, indexing="ij")
SPOT = torch.exp(-((X - 20) ** 2 + (Y - 22) ** 2) / 150)
PHASES = torch.tensor([0, 1.5, 3]).view(3, 1, 1)
SHIFT = torch.tensor([[1, 0, 0.015], [0, 1, -0.01]]).expand(12, 2, 3)
FAULTS = {
    "clipping": (lambda covers: (1.7 * covers).clamp(max=1), "Lower the camera's exposure"),
    "glare": (lambda covers: (covers.square() + 0.1 * SPOT).sqrt().clamp(max=1), "Darken the room"),
    "moire": (
        lambda covers: covers + 0.1 * SPOT * (X + 0.4 * Y + PHASES).sin(),
        "Change the distance",
    ),
    "alignment": (lambda covers: transform(covers, SHIFT), "calibrate"),
    "tone": (lambda covers: covers**1.6, "Lock the exposure"),
}


def causes_of(fault):
    covers = 0.9 * covers_of(range(12)) ** 1.3
    return error_causes(nimark.load("paper"), [(photo_maps(fault(covers), 64), covers)])


@pytest.mark.parametrize("name", FAULTS)
def test_the_first_advice_is_about_the_fault_that_the_photos_have(name):
    fault, words = FAULTS[name]
    causes = causes_of(fault)
    assert words in next(advise(causes)), causes


def test_perfect_photos_get_no_advice():
    assert list(advise(causes_of(lambda covers: covers))) == []
