import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import nimark
from nimark.metrics import bit_error_rate
from rigs.virtual.covers import builtin_cover


@pytest.fixture(scope="module", params=["paper", "wide"])
def model(request):
    return nimark.load(request.param)


@pytest.fixture(scope="module")
def covers():
    """Five pictures and a page of text."""
    pixels = torch.stack([torch.from_numpy(builtin_cover(seed, 256)) for seed in range(6)])
    return pixels.permute(0, 3, 1, 2) / 255


def messages(count):
    return torch.randint(2, (count, 1024), generator=torch.Generator().manual_seed(count))


def test_key_shapes():
    assert nimark.load("paper").key_shape == (1, 32, 32)
    assert nimark.load("wide").key_shape == (4, 32, 32)


def test_clean_covers_give_their_message_exactly(model, covers):
    flat = [torch.full_like(covers[:1], level) for level in (0, 0.5, 1)]
    every = torch.cat([covers, covers * 0.1 + 0.9, covers * 0.05, *flat])
    keys = model.register(every, messages(len(every)))
    assert keys.shape == (len(every), *model.key_shape)
    assert keys.unique().tolist() == [0, 1]
    assert torch.equal(model.decode(keys, every), messages(len(every)).byte())


@settings(max_examples=15)
@given(st.integers(1, 400), st.integers(1, 400))
def test_any_size_decodes_exactly_and_restores_at_that_size(model, height, width):
    cover = torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))
    assert torch.equal(model.decode(model.register(cover, messages(1)), cover), messages(1).byte())
    assert model.restore(cover).shape == cover.shape


def test_a_stretched_copy_matches_and_another_cover_does_not(model, covers):
    keys = model.register(covers, messages(6))
    stretched = torch.nn.functional.interpolate(covers, (333, 601), mode="bilinear")
    assert bit_error_rate(model.decode(keys, stretched), messages(6)).max() < 0.04
    wrong = bit_error_rate(model.decode(keys, covers.roll(1, 0)), messages(6))
    assert wrong.min() > model.info.threshold


def test_results_do_not_depend_on_the_batch_or_its_layout(model, covers):
    alone = torch.cat([model.features(cover[None].contiguous()) for cover in covers])
    assert torch.equal(model.features(covers), alone)
    assert torch.equal(model.features((covers * 255).round().byte()), alone)
    assert torch.equal(model.restore(covers)[2:3], model.restore(covers[2:3]))
    assert model.decode(model.register(covers[:0], messages(0)), covers[:0]).shape == (0, 1024)


def test_mixed_precision_changes_under_a_tenth_of_a_point(model, covers):
    keys = model.register(covers, messages(6))
    bits = model.read(keys, model.features(covers, mixed_precision=True))
    assert bit_error_rate(bits, messages(6)).mean() < 0.001


def test_one_photo_or_one_key_is_broadcast(model, covers):
    keys, features = model.register(covers, messages(6)), model.features(covers)
    assert torch.equal(model.read(keys, features[:1]), model.read(keys, features[[0] * 6]))
    assert torch.equal(model.read(keys[:1], features), model.read(keys[[0] * 6], features))
    assert torch.equal(model.read(keys.float(), features), messages(6).byte())


def test_changing_the_restorer_leaves_keys_alone(model, covers):
    tuned = copy.deepcopy(model)
    for parameter in tuned.restorer.parameters():
        parameter += 0.003
    assert tuned.key_hash == model.key_hash
    assert tuned.hash != model.hash
    assert torch.equal(tuned.register(covers, messages(6)), model.register(covers, messages(6)))
    assert not torch.equal(tuned.features(covers), model.features(covers))


@pytest.mark.parametrize("part", ["encoder", "decoder", "cover_restorer"])
def test_key_hash_covers_all_that_a_key_depends_on(model, part):
    changed = copy.deepcopy(model)
    next(getattr(changed, part).parameters()).add_(0.001)
    assert changed.key_hash != model.key_hash


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m, c: m.features(c[0]), r"\(N, 3, H, W\)"),
        (lambda m, c: m.features(c.numpy()), "torch tensor"),
        (lambda m, c: m.features(c.long()), "uint8"),
        (lambda m, c: m.features(c * 255), r"outside \[0, 1\]"),
        (lambda m, c: m.features(c * torch.nan), r"outside \[0, 1\]"),
        (lambda m, c: m.register(c, messages(5)), "as many messages"),
        (lambda m, c: m.register(c, messages(6)[:, :30]), r"\(N, 1024\)"),
        (lambda m, c: m.register(c, messages(6) * 0.5), "only 0 and 1"),
        (lambda m, c: m.decode(torch.zeros(6, 2, 32, 32), c), "keys are tensors of shape"),
        (lambda m, c: m.decode(torch.zeros(2, *m.key_shape), c), "as many photos"),
    ],
)
def test_bad_input_is_explained(model, covers, call, words):
    with pytest.raises(nimark.NimarkError, match=words):
        call(model, covers)


def test_devices_are_picked_or_refused_by_name():
    assert nimark.pick_device("cpu") == torch.device("cpu")
    assert torch.ones(1, device=nimark.pick_device("auto")).sum() == 1
    with pytest.raises(nimark.NimarkError, match="--device cpu"):
        nimark.pick_device("cuda:99")
    with pytest.raises(nimark.NimarkError, match="auto, cpu, cuda or mps"):
        nimark.pick_device("gpu")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu(model, covers):
    on_gpu = copy.deepcopy(model).to("cuda")
    keys = on_gpu.register(covers, messages(6))
    assert torch.equal(on_gpu.decode(keys[:1], covers[:1]), messages(6)[:1].byte())
    assert bit_error_rate(model.decode(keys, covers), messages(6)).mean() < 0.001
    for held in (covers.pin_memory(), covers.cuda()):
        assert torch.equal(on_gpu.decode(keys, held).cpu(), messages(6).byte())
