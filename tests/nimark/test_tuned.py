import numpy as np
import pytest
import torch

import nimark
from captures.photo import encode_png, read_photo
from lab.keys.search import OutlineSearch
from nimark.tensor_files import read_header, read_tensors, write_tensors
from nimark.tuned.inputs import photo_maps
from nimark.tuned.model import TunedModel
from nimark.tuned.restorer import PhotoRestorerShape
from rigs.virtual.covers import builtin_cover
from tests.nimark.training.finetune.made_pairs import covers_of

SHAPE = PhotoRestorerShape(width=4, curves=4, setups=("near", "far"))
PINNED = [-0.10326, 1.05661, 0.02297, 0.46703]


@pytest.fixture(scope="module")
def photos():
    return covers_of(range(9), 128)


@pytest.fixture(scope="module")
def tuned():
    """A model whose every restorer weight has a fixed value that is not zero."""
    model = TunedModel.starting_from(nimark.load("paper"), SHAPE)
    for number, (_, weights) in enumerate(sorted(model.photo_restorer.named_parameters())):
        values = torch.arange(weights.numel(), dtype=torch.float64).mul(1.7).add(number).sin()
        weights.copy_(0.2 * values.view(weights.shape))
    return model


@pytest.mark.parametrize("name", ["paper", "wide"])
def test_untrained_it_reads_as_its_base_and_has_its_keys(name, photos):
    base = nimark.load(name)
    model = TunedModel.starting_from(base, SHAPE)
    assert model.key_hash == base.key_hash
    assert model.hash != base.hash
    assert torch.equal(model.features(photos), base.features(photos))


def test_it_is_saved_under_its_own_architecture(tuned, photos, tmp_path):
    nimark.save(tuned, tmp_path / "new")
    assert read_header(tmp_path / "new", "model")["architecture"] == "moments-photo-restorer"
    loaded = nimark.load(tmp_path / "new")
    assert (loaded.hash, loaded.shape) == (tuned.hash, tuned.shape)
    assert torch.equal(loaded.features(photos), tuned.features(photos))


def test_its_arithmetic_is_that_of_the_weights_that_users_have_stored(tuned):
    y, x = torch.meshgrid(*[torch.linspace(0, 1, 200)] * 2, indexing="ij")
    photo = torch.stack([(90 * x * y).sin().square(), x, (1 - y) ** 2])[None]
    restored = tuned.photo_restorer(photo_maps(photo, 64)).pictures
    values = restored[0, [0, 1, 2, 0], [0, 20, 63, 40], [5, 63, 30, 41]].tolist()
    assert values == pytest.approx(PINNED, abs=1e-4)


def test_a_pictures_bits_do_not_depend_on_its_batch_or_its_type(tuned, photos):
    as_bytes = (255 * photos).round().byte()
    alone = torch.cat([tuned.features(photo[None]) for photo in as_bytes])
    assert torch.equal(alone, tuned.features(as_bytes))
    assert (alone != tuned.features(photos)).float().mean() < 0.001
    assert tuned.features(photos[:0]).shape == (0, 1024)


def test_an_outline_search_gives_it_the_full_size_picture(tuned):
    photo = read_photo(encode_png(builtin_cover(0)))
    outline = np.array([[0, 0], [512, 0], [512, 512], [0, 512]], float)
    models = nimark.load("paper"), tuned
    assert [len(OutlineSearch(model, photo).picture(outline)) for model in models] == [128, 512]


def test_a_result_that_is_darker_than_black_falls_back_towards_the_photo(photos):
    base = nimark.load("paper")
    model = TunedModel.starting_from(base, SHAPE)
    model.photo_restorer.last.bias -= 2  # It subtracts 0.6 from every pixel.
    assert (model.features(photos) != base.features(photos)).float().mean() < 0.03
    assert (model.restore(photos) - photos).abs().mean() < 0.1


def test_restoring_changes_the_contrast_of_fine_detail_too(photos):
    model = TunedModel.starting_from(nimark.load("paper"), SHAPE)
    assert (model.restore(photos) - photos).abs().mean() < 0.005
    # The first three inputs are 4·RGB − 2, and the first three outputs are added at a tenth.
    model.photo_restorer.first.weight[:3, :3] = -1.25 * torch.eye(3)
    assert (model.restore(photos) - (photos / 2 + 0.25)).abs().mean() < 0.005


@pytest.mark.parametrize("change", [{"width": 10**9}, {"width": 8}, {"setups": []}, {"info": 1}])
def test_a_wrong_shape_is_damage(tuned, tmp_path, change):
    nimark.save(tuned, tmp_path / "new")
    tensors, header = read_tensors(tmp_path / "new", "model")
    write_tensors(tmp_path / "new", "model", tensors, header | {"shape": tuned.shape | change})
    with pytest.raises(nimark.NimarkError, match="damaged"):
        nimark.load(tmp_path / "new")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu(tuned, photos, tmp_path):
    nimark.save(tuned, tmp_path / "new")
    on_gpu = nimark.load(tmp_path / "new", "cuda").features(photos, mixed_precision=True)
    assert (on_gpu != tuned.features(photos)).float().mean() < 0.002
