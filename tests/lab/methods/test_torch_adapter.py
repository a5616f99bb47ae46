import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import nimark
from lab.errors import LabError
from lab.methods import load_method
from nimark.header import WEIGHTS
from rigs.virtual.covers import builtin_cover


@pytest.fixture(scope="module")
def covers():
    return np.stack([builtin_cover(seed) for seed in range(5)])


def with_room_for(count, method):
    def features(photos, **options):
        if len(photos) > count:
            raise torch.OutOfMemoryError
        return method.model.features(photos, **options)

    model = SimpleNamespace(features=features, device=torch.device("cpu"))
    return replace(method, load=lambda: model)


def test_a_batch_that_does_not_fit_is_split(covers):
    method = load_method("paper", device="cpu")
    assert np.array_equal(with_room_for(2, method).features(covers), method.features(covers))
    with pytest.raises(LabError, match="--device cpu"):
        with_room_for(0, method).features(covers)


@pytest.mark.parametrize("name", ["paper", "wide"])
def test_a_deferred_model_has_the_attributes_of_a_loaded_one(name):
    deferred, loaded = load_method(name, deferred=True), load_method(name)
    for fact in ("name", "hash", "threshold", "simulated", "seen_covers", "key_planes"):
        assert getattr(deferred, fact) == getattr(loaded, fact)
    assert deferred.model.hash == loaded.hash


def test_a_deferred_model_does_not_import_torch():
    code = (
        "import sys; from lab.methods import load_method; "
        "load_method('paper', deferred=True); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_damaged_weights_are_refused_before_they_decode(tmp_path, covers):
    path = shutil.copy(WEIGHTS / "paper.safetensors", tmp_path / "mine.safetensors")
    path.write_bytes(path.read_bytes()[:-8] + b"\x01" * 8)
    with pytest.raises(nimark.NimarkError, match="damaged"):
        load_method(str(path), deferred=True).features(covers)
    path.write_bytes(b"not weights")
    with pytest.raises(nimark.NimarkError, match="not a NiMark model"):
        load_method(str(path), deferred=True)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", ["paper", "wide"])
def test_many_pictures_decode_on_a_gpu_as_on_the_cpu(name, covers):
    """Enough of them for several copies to be under way at once."""
    on_gpu, on_cpu = load_method(name, device="cuda"), load_method(name, device="cpu")
    photos = np.concatenate([np.roll(covers, shift, 1) for shift in range(30)])
    keys = on_cpu.register(photos, np.zeros((len(photos), 1024), np.uint8))
    assert on_gpu.read(keys, on_gpu.features(photos)).mean() < 0.001
