"""The four networks against their authors' code, and what all of them promise."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import nimark.embedding
from nimark.embedding.facts import NETWORKS, chance_threshold
from nimark.embedding.model import TorchEmbedding
from nimark.embedding.published import from_tensors
from nimark.embedding.recipe import EmbeddingRecipe
from rigs.virtual.covers import builtin_cover
from tests.nimark.embedding.seeded import golden_folder, seeded_weights

SHIPPED = {
    "pimog": "65aa83cdbb1fdb4784312113e4ab4a29a5707ec4fdc4cde1a802a427085f18a9",
    "srwss": "1aadb19cfa67b03c67c6d2c6697c840c267829a17335de6b39f9c720b81ecfe3",
}


def covers(count, height=160, width=200):
    pixels = np.stack([builtin_cover(n, 256)[:height, :width] for n in range(count)])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def messages(count, model):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(2, (count, model.message_bits), generator=generator)


@pytest.mark.parametrize(
    ("network", "bgr"), [("pimog", True), ("srwss", True), ("s2r", False), ("stegastamp", False)]
)
def test_a_network_gives_what_its_authors_code_gives(data, network, bgr):
    golden = golden_folder(data)
    model = from_tensors(network, seeded_weights(golden, network))
    vectors = np.load(golden / f"{network}-seeded.npz")
    picture, bits = torch.tensor(vectors["picture"]) / 255, torch.tensor(vectors["message"]).float()
    if network == "stegastamp":
        rgb = picture.permute(0, 3, 1, 2)
        encoded = (model.mark(rgb, bits) - rgb).permute(0, 2, 3, 1)[:, ::4, ::4]
        decoded = model.scores(rgb)
    else:
        rgb = picture.flip(1) if bgr else picture
        encoded, decoded = 2 * model.mark(rgb, bits) - 1, model.scores(rgb) + 0.5
        encoded = encoded.flip(1) if bgr else encoded
    np.testing.assert_allclose(encoded, vectors["encoded"], rtol=0, atol=1e-4)
    np.testing.assert_allclose(decoded, vectors["decoded"], rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_network_never_changes_and_reads_its_marks(name):
    model = nimark.embedding.load(name)
    assert model.hash == SHIPPED[name]
    pictures, bits = covers(2), messages(2, model)
    marked = model.embed(pictures, bits)
    assert (marked.shape, marked.dtype) == (pictures.shape, torch.uint8)
    assert -10 * ((marked / 255 - pictures / 255) ** 2).mean().log10() > 33
    assert (model.decode(marked) == bits).all()
    assert (model.decode(pictures) != bits).float().mean() > 0.25
    assert torch.equal(model.embed(pictures[1:], bits[1:]), marked[1:])
    assert model.decode(pictures[:0]).shape == (0, 30)


def test_bad_tensors_and_the_wrong_loader_are_refused():
    model = nimark.embedding.load("pimog")
    for pictures, bits, words in [
        (covers(1), torch.ones(1, 31), r"\(N, 30\)"),
        (covers(2), torch.ones(1, 30), "as many messages"),
        (covers(1).float(), torch.ones(1, 30), r"outside \[0, 1\]"),
    ]:
        with pytest.raises(nimark.NimarkError, match=words):
            model.embed(pictures, bits)
    weights = nimark.header.WEIGHTS
    with pytest.raises(nimark.NimarkError, match="embeds into pixels"):
        nimark.load(weights / "pimog.safetensors")
    with pytest.raises(nimark.NimarkError, match=r"nimark\.load"):
        nimark.embedding.load(weights / "paper.safetensors")


@given(st.integers(20, 400))
def test_the_threshold_is_the_last_that_chance_meets_less_than_once_in_a_million(bits):
    errors = round(chance_threshold(bits) * bits)
    assert binom.cdf(errors, bits, 0.5) < 1e-6 <= binom.cdf(errors + 1, bits, 0.5)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("network", NETWORKS)
def test_a_gpu_marks_and_reads_as_the_cpu_does(network):
    if network in SHIPPED:
        model = nimark.embedding.load(network)
    else:
        model = TorchEmbedding(network, EmbeddingRecipe(network=network, width=0.25)).eval()
    pictures, bits = covers(5), messages(5, model)
    marked = model.embed(pictures, bits)
    read = model.decode(marked)
    model.cuda()
    there = model.embed(pictures, bits)
    assert (there.int() - marked).abs().max() <= 1
    assert (there != marked).float().mean() < 0.001
    assert torch.equal(model.embed(pictures[3:], bits[3:]), there[3:])
    assert (model.decode(marked) != read).float().mean() < 0.005
