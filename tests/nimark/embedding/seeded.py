"""The seeded weights with which the authors' own code made the golden vectors."""

import math
import zlib

import numpy as np
import pytest
import torch


def golden_folder(data):
    if not (folder := data.parent / "golden").is_dir():
        pytest.skip("there is no folder `golden` beside NIMARK_TEST_DATA")
    return folder


def seeded_weights(golden, network):
    """Return every tensor of the authors' network, under its name and in its shape."""
    rows = (line.split("\t") for line in (golden / f"{network}-keys.tsv").read_text().splitlines())
    shapes = {key: [int(n) for n in shape.split("x") if n] for key, shape in rows}
    return {key: _seeded(network, key, shape) for key, shape in shapes.items()}


def _seeded(network, key, shape):
    if key.endswith("num_batches_tracked"):
        return torch.tensor(0)
    u = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
    if key == "W_fc1":
        u *= 0.002
    elif key == "b_fc1":
        u = np.eye(2, 3).ravel() + 0.1 * u
    elif len(shape) > 1:
        u *= math.sqrt(4 / math.prod(shape[:-1] if network == "stegastamp" else shape[1:]))
    elif key.endswith("nonlinearity.weight"):
        u = 0.25 + 0.1 * u
    else:
        u = 1 + 0.2 * u if key.endswith(("weight", "running_var")) else 0.1 * u
    return torch.from_numpy(u.astype(np.float32))
