"""What is required of `paper` and `wide`, on real pictures."""

import functools

import numpy as np
import pytest
import torch

import nimark
from captures.fingerprint import fingerprint, same_picture
from captures.manifest import read_manifest
from captures.photo import read_photo
from captures.rectify import rectify, square
from nimark.header import WEIGHTS
from nimark.metrics import bit_error_rate, wrong_pair_bers
from nimark.recipe import shipped_recipe


def tensor(pictures):
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)


def messages(count):
    return torch.randint(2, (count, 1024), generator=torch.Generator().manual_seed(0)).byte()


@functools.cache
def pairs(folder):
    rows = read_manifest(folder / "pairs.csv").rows
    photos = [rectify(row.photo.read_bytes(), row.corners).picture for row in rows]
    return tensor([square(read_photo(row.cover).pixels) for row in rows]), tensor(photos)


@pytest.mark.parametrize("name", ["paper", "wide"])
def test_weights_are_small_and_carry_the_shipped_recipe(name):
    model = nimark.load(name)
    assert (WEIGHTS / f"{name}.safetensors").stat().st_size < 10_000_000
    assert model.recipe == shipped_recipe(name)
    assert not model.info.simulated


@pytest.mark.parametrize(
    ("name", "folder", "limit"),
    [
        ("paper", "cropped/test", 0.07),
        ("wide", "cropped/test", 0.0046),
        ("wide", "handheld", 0.0046),
    ],
)
def test_real_photos_decode_and_wrong_ones_do_not(data, name, folder, limit):
    model, (covers, photos) = nimark.load(name), pairs(data / folder)
    sent = messages(len(covers))
    keys, features = model.register(covers, sent), model.features(photos)
    assert bit_error_rate(model.read(keys, features), sent).mean() <= limit
    assert 0.48 <= wrong_pair_bers(model.read, keys, sent, features).median() <= 0.52


def test_no_wrong_validation_cover_comes_close(data):
    pixels = [read_photo(path).pixels for path in sorted((data / "coco/val").iterdir())]
    covers, sent = tensor(pixels), messages(len(pixels))
    for name, floor in {"paper": 0.30, "wide": 0.15}.items():
        model = nimark.load(name)
        keys, features = model.register(covers, sent), model.features(covers)
        assert torch.equal(model.read(keys, features), sent)
        wrong = wrong_pair_bers(model.read, keys, sent, features)
        assert wrong.min() >= floor
        assert len(wrong) == model.info.wrong_pairs
        assert model.info.threshold == pytest.approx(float(wrong.min()) * 2 / 3, abs=0.005)
        assert same_picture(fingerprint(pixels[0]), model.info.seen_covers).any()
