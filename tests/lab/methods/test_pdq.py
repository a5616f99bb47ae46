import sys

import numpy as np
import pytest
from PIL import Image

from lab.errors import LabError
from lab.methods import load_method
from rigs.virtual.covers import builtin_cover


def test_a_key_reads_a_dimmed_copy_of_its_cover_and_no_other():
    pdq = load_method("pdq")
    covers = np.stack([builtin_cover(seed) for seed in range(2)])
    messages = np.random.default_rng(0).integers(2, size=(2, pdq.message_bits), dtype=np.uint8)
    keys = pdq.register(covers, messages)
    assert np.array_equal(pdq.read(keys, pdq.features(covers)), messages)
    dimmed = pdq.features(covers // 2)
    assert (pdq.read(keys, dimmed) != messages).mean() < 0.02
    assert (pdq.read(keys, dimmed[::-1]) != messages).mean() > 0.35


def test_the_threshold_is_two_thirds_of_the_closest_wrong_pair_of_the_validation_set(data):
    pdq = load_method("pdq")
    paths = sorted((data / "coco/val").iterdir())
    bits = np.concatenate(
        [pdq.features(np.array(Image.open(p).convert("RGB"))[None]) for p in paths]
    )
    closest = min((bits[:index] != bits[index]).mean(axis=1).min() for index in range(1, len(bits)))
    assert pdq.threshold == pytest.approx(2 / 3 * closest, abs=0.006)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pdqhash", None)
    with pytest.raises(LabError, match="pip install pdqhash"):
        load_method("pdq")
