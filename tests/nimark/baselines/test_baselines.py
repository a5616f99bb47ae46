import numpy as np
import pytest
import torch
from PIL import Image

from captures.fingerprint import fingerprint, same_picture
from nimark import NimarkError, baselines
from nimark.metrics import bit_error_rate, wrong_pair_bers
from rigs.virtual.covers import builtin_cover

MESSAGES = torch.randint(2, (12, 1024), generator=torch.Generator().manual_seed(0))
PAPER_U_BER = {
    "rhfm": 24.24, "efm": 20.40, "pcet": 20.91, "bfm": 22.66, "fjfm": 23.62, "gpcet": 20.69,
    "fjfmr": 9.68, "gpcetr": 16.31, "grhfmr": 14.77,
}  # fmt: skip


def batch(pictures):
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)


@pytest.fixture(scope="module")
def covers():
    return batch([builtin_cover(seed, 256) for seed in range(3)]) / 255


@pytest.fixture(scope="module")
def models():
    return {name: baselines.load(name) for name in baselines.NAMES}


@pytest.mark.parametrize("name", baselines.NAMES)
def test_a_key_reads_its_own_cover_dimmed_and_turned_but_no_other(models, covers, name):
    model, messages = models[name], MESSAGES[:3]
    keys = model.register(covers, messages)
    assert torch.equal(model.decode(keys, covers), messages)
    changed = model.features(0.7 * covers.rot90(1, (2, 3)))
    assert bit_error_rate(model.read(keys, changed), messages).max() < 0.005
    assert (
        bit_error_rate(model.read(keys[:1], changed[1:]), messages[0]).min() > model.threshold > 0
    )


@pytest.mark.parametrize("family", PAPER_U_BER)
def test_u_ber_is_near_the_papers_and_the_fair_form_is_near_chance(models, data, family):
    paths = sorted((data / "coco/test").iterdir())[:12]
    pictures = batch([np.array(Image.open(path).convert("RGB").reduce(2)) for path in paths])
    for name, expected in [(family, PAPER_U_BER[family]), (f"{family}-fair", 50)]:
        features = models[name].features(pictures)
        keys = (features ^ MESSAGES).unflatten(1, (1, 32, 32))
        bers = wrong_pair_bers(models[name].read, keys, MESSAGES, features)
        assert 100 * bers.mean() == pytest.approx(expected, abs=4)


def test_only_the_fair_forms_saw_the_training_covers(models, data):
    def seen(folder):
        picture = Image.open(min((data / folder).iterdir())).convert("RGB").resize((300, 200))
        return same_picture(fingerprint(np.array(picture)), models["efm-fair"].seen_covers).any()

    assert seen("coco/train")
    assert not seen("coco/test")
    assert models["efm"].seen_covers == ()


def test_hashes_differ_and_never_change(models):
    assert len({model.hash for model in models.values()}) == 18
    assert models["rhfm"].hash.startswith("0eff71f2aaea")
    assert models["rhfm-fair"].hash.startswith("cf1ea98321c8")


def test_bytes_and_floats_read_alike_in_any_batch(models, covers):
    model = models["bfm-fair"]
    many = (255 * covers).round().byte().repeat(4, 1, 1, 1)
    assert bit_error_rate(model.features(many)[9:], model.features(covers)).max() < 0.005
    assert model.features(covers[:0]).shape == (0, 1024)


def test_bad_input_is_explained(models, covers):
    with pytest.raises(NimarkError, match="Did you mean 'rhfm-fair'"):
        baselines.load("RHFM_fair")
    with pytest.raises(NimarkError, match=r"\(N, 3, H, W\)"):
        models["efm"].features(covers.permute(0, 2, 3, 1))
    with pytest.raises(NimarkError, match=r"\(3, 1024\)"):
        models["efm"].register(covers, MESSAGES)
    with pytest.raises(NimarkError, match="keys"):
        models["efm"].read(torch.zeros(2, 4, 32, 32), MESSAGES[:2])


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("name", ["efm", "gpcetr-fair"])
def test_a_key_made_on_the_cpu_reads_on_cuda(models, covers, name):
    keys = models[name].register(covers, MESSAGES[:3])
    bits = baselines.load(name, "cuda").decode(keys, covers).cpu()
    assert bit_error_rate(bits, MESSAGES[:3]).max() < 0.005
