"""`train` and `add-model` for embedding networks."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper
from PIL import Image

import nimark.embedding
from lab import load_method
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli

RECIPE = """
base = "s2r"
noise = "pimog"
width = 0.0625
batch = 4
learning_rate = 0.02
warm_up = 0.05
final_rate = 0.1
steps = {steps}
[loss]
pixel = 0.1
critic = {critic}
"""


@pytest.fixture
def train(tmp_path):
    """Returns the command that trains a narrow network for some steps."""
    for name, seeds in {"covers": range(16), "val": range(16, 24)}.items():
        (tmp_path / name).mkdir()
        for seed in seeds:
            Image.fromarray(builtin_cover(seed, 128)).save(tmp_path / name / f"{seed}.png")

    def command(steps, critic=0):
        recipe = tmp_path / f"{steps}.toml"
        recipe.write_text(RECIPE.format(steps=steps, critic=critic))
        options = "--val", tmp_path / "val", "--recipe", recipe, "--device", "cpu", "--json"
        return "train", tmp_path / "covers", *options, "--out", recipe.with_suffix(".safetensors")

    return command


def test_training_takes_the_ber_under_noise_from_chance_to_under_10_percent(train):
    before, after = cli(*train(1)), cli(*train(70))
    assert 44 < before.json["noisy_ber"] < 56
    assert "Do not rely on it" in before.err
    assert after.json["noisy_ber"] < 10
    method = load_method(after.json["path"])
    assert (method.hash, len(method.seen_covers)) == (after.json["hash"], 24)
    assert "at 0.0625 of its width" in method.table_notes[0]


@pytest.mark.posix("a torch that is built with libuv, for torchrun")
def test_two_processes_train_one_network_with_its_critic(train, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    command = train(3, critic=0.01)
    recipe = tmp_path / "3.toml"
    recipe.write_text(f"freeze_statistics = 0.5\n{recipe.read_text()}gradient_mask = 1\n")
    done = subprocess.run([*torchrun, *loopback, "-m", "lab", *command], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(nimark.embedding.load(command[-1]).hash.encode()) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('network = "hidden"', "network"),
        ('base = "pimog"\nepochs = 3', "epochs"),
        ('base = "pimog"\n[loss]\nramp = [0.5, 0.1]', "ends before it starts"),
        ('base = "s2r"\nnoise = "pimgo"', "Did you mean 'pimog'"),
    ],
)
def test_a_bad_recipe_is_refused(tmp_path, text, words):
    (tmp_path / "r.toml").write_text(text)
    done = cli("train", tmp_path, "--recipe", tmp_path / "r.toml")
    assert (done.status, words in done.err, "r.toml" in done.err) == (2, True, True), done.err


@pytest.fixture(scope="module")
def published():
    """The shipped `pimog` under the names of its authors' file."""
    state = nimark.embedding.load("pimog").state_dict()
    return {f"module.{key[0].upper()}{key[1:]}": tensor for key, tensor in state.items()}


def add(file, network="pimog", name="theirs"):
    lab = file.parent / "lab"
    return cli("add-model", file, "--network", network, "--name", name, "--lab", lab, "--json")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_published_file_becomes_a_method_of_the_lab(tmp_path, published, zipped):
    file = tmp_path / "mask 99.pth"
    torch.save(published, file, _use_new_zipfile_serialization=zipped)
    assert add(file).json["hash"] == load_method("pimog").hash
    file.unlink()
    method = load_method("theirs", tmp_path / "lab")
    assert (method.message_bits, method.threshold, method.seen_covers) == (30, 2 / 30, ())
    assert "mask 99.pth" in method.table_notes[0]
    assert cli("catalog", "check", "--lab", tmp_path / "lab").status == 0
    for name in ("Theirs", "pimog", "a@strength=2"):
        assert "--name" in add(file, name=name).err


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


FIRST = "module.Encoder.Conv1.conv.0.weight"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: s | {FIRST: torch.zeros(8, 3, 3, 3)}, "(8, 3, 3, 3), not (16, 3, 3, 3)"),
        (lambda s: s | {FIRST: s[FIRST] / 0}, "finite numbers"),
        (lambda s: s | {"module.Extra.weight": torch.ones(1)}, "'Extra.weight', which this"),
        (lambda s: {k: v for k, v in s.items() if k != FIRST}, "no 'Encoder.Conv1.conv.0.weight'"),
        (lambda s: {"epoch": 99, "model": s}, "'epoch' is no plain tensor"),
        (lambda s: [1], "not a state dict"),
        (lambda s: b"", "damaged"),
        (lambda s: b"<!DOCTYPE html>", "damaged"),
        (lambda s: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_wrong_file_is_refused_with_the_first_mismatch(tmp_path, published, change, words):
    content, file = change(published), tmp_path / "weights.pth"
    if isinstance(content, bytes):
        file.write_bytes(content)
    else:
        torch.save(content, file)
    done = add(file)
    assert (done.status, words in done.err, str(file) in done.err) == (2, True, True), done.err
    assert not (tmp_path / "lab").exists()


def test_another_network_and_code_in_a_file_are_refused(tmp_path, published):
    torch.save(published, file := tmp_path / "weights.pth")
    assert "SRWSS: it has no 'Encoder.Conv1.conv.0.rbr_dense.conv.weight'" in add(file, "srwss").err
    torch.save({FIRST: Trap(tmp_path / "ran")}, file)
    assert add(file).status == 2
    assert not (tmp_path / "ran").exists()


def write_onnx(path, image="image", bits=100):
    """Write a graph with StegaStamp's interface. Bit n lifts or lowers red in a band of rows."""
    bands = np.zeros((bits, 400, 400, 3), np.float32)[:, :, :1]
    for bit in range(bits):
        bands[bit, 4 * bit : 4 * bit + 4, 0, 0] = 0.2
    constants = {"bands": bands.reshape(bits, -1), "half": np.float32(0.5), "zero": np.float32(0)}
    constants |= {"shape": np.array([-1, 400, 1, 3]), "columns": np.array([2])}
    steps = [
        ("Sub", ["secret", "half"], "signs", {}),
        ("MatMul", ["signs", "bands"], "flat", {}),
        ("Reshape", ["flat", "shape"], "residual", {}),
        ("Add", [image, "residual"], "stegastamp", {}),
        ("Sub", [image, "half"], "centred", {}),
        ("ReduceSum", ["centred", "columns"], "rows", {}),
        ("Flatten", ["rows"], "levels", {}),
        ("Gemm", ["levels", "bands"], "scores", {"transB": 1}),
        ("Greater", ["scores", "zero"], "positive", {}),
        ("Cast", ["positive"], "decoded", {"to": TensorProto.FLOAT}),
    ]

    def floats(name, *shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", *shape])

    graph = helper.make_graph(
        [helper.make_node(op, inputs, [output], **more) for op, inputs, output, more in steps],
        "bands",
        [floats(image, 400, 400, 3), floats("secret", bits)],
        [floats("stegastamp", 400, 400, 3), floats("decoded", bits)],
        [onnx.numpy_helper.from_array(np.asarray(value), key) for key, value in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )
    return path


def test_stegastamp_runs_from_an_onnx_file(tmp_path):
    assert add(write_onnx(tmp_path / "stega_stamp.onnx"), "stegastamp").status == 0
    method = load_method("theirs", tmp_path / "lab")
    message = np.random.default_rng(0).integers(0, 2, 100, np.uint8)
    marked = method.embed(np.full((512, 512, 3), 128, np.uint8), message)
    assert marked[..., 0].std() > 10
    assert (marked[..., 1:] == 128).all()
    assert (method.features(np.stack([marked, marked])) == message).all()
    assert cli("catalog", "check", "--lab", tmp_path / "lab").status == 0


def test_a_wrong_onnx_file_is_refused(tmp_path, monkeypatch):
    file = tmp_path / "wrong.onnx"
    assert "no input 'image', only x, secret" in add(write_onnx(file, "x"), "stegastamp").err
    assert (
        "'secret' has the shape [64], not [100]" in add(write_onnx(file, bits=64), "stegastamp").err
    )
    assert "only stegastamp" in add(file, "s2r").err
    file.write_bytes(b"no model")
    assert "cannot read it" in add(file, "stegastamp").err
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in add(file, "stegastamp").err
