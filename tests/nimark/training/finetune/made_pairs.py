"""Pairs of built-in covers, whose photos a function makes."""

import numpy as np
import torch

from nimark.training.finetune.pairs import PairFile
from nimark.training.finetune.restorer_tuning import RestorerTuning, restorer_row, restorer_shape
from rigs.virtual.covers import builtin_cover


def covers_of(seeds, side_px=64):
    pixels = np.stack([builtin_cover(seed, side_px) for seed in seeds])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255


def shifted_and_dark(cover):
    return cover.roll(1, 3) ** 1.5


def pair_file(seeds, cameras=(shifted_and_dark,), side_px=64):
    pairs = PairFile()
    for seed, cover in zip(seeds, covers_of(seeds).split(1), strict=True):
        for setup, camera in enumerate(cameras):
            pairs.add(restorer_row(camera(cover), cover, setup, side_px), seed)
    return pairs


def tuning_of(base, setups="a", mixed_devices=False):
    shape = restorer_shape(base, setups, 100, 100, base.device)
    return RestorerTuning(base, shape, 100, 0, mixed_devices=mixed_devices)
