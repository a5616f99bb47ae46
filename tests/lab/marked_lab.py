"""Embedding plug-ins that share or differ in their marks, and a small sweep with one of them."""

import runpy
from pathlib import Path

import numpy as np
from PIL import Image

from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, write_bench

Ripple = runpy.run_path(Path(__file__).parents[2] / "examples/ripple/ripple.py")["Ripple"]


def named(attribute):
    return f"{__name__}:{attribute}"


class FirstBitWrong(Ripple):
    """Ripple's marks with another decoder."""

    name = "second"

    def __init__(self):
        super().__init__()
        self.hash = self.name

    def read(self, keys, features):
        return features ^ (np.arange(self.message_bits) == 0)


class OnePixelOff(FirstBitWrong):
    name = "other"

    def embed(self, cover, message):
        marked = super().embed(cover, message)
        marked[0, 0, 0] ^= 1
        return marked


class DecoderOnly:
    name, hash, message_bits, threshold, simulated, seen_covers = "reader", "r", 64, 0.1, False, ()
    register, features, read = Ripple().register, Ripple().features, Ripple().read


class KnowsItsCovers(FirstBitWrong):
    """It answers from the cover's brightness and its key, so it needs no mark at all."""

    name = "cheat"

    def register(self, covers, messages):
        return np.column_stack([self.features(covers), messages])

    def features(self, photos):
        small = [Image.fromarray(photo).convert("L").resize((8, 8), Image.BOX) for photo in photos]
        return np.array([np.ravel(one) > np.median(one) for one in small], np.uint8)

    def read(self, keys, features):
        return keys[:, :64] ^ features ^ keys[:, 64:]


def write_sweep(folder, methods, top="count = 3", name="trial"):
    """Write covers that are not square, a bench and a plan. Return the command that runs them."""
    (folder / "covers").mkdir(exist_ok=True)
    for number in range(4):
        cover = builtin_cover(number, 256)[:200] // 3 + 80  # Ripple misreads strong contrast.
        Image.fromarray(cover).save(folder / f"covers/pic {number}.png")
    plan = folder / f"{name}.toml"
    plan.write_text(f'name = "{name}"\ncovers = "covers"\nmethods = {methods!r}\n{top}\n')
    bench = write_bench(folder, display='model = "tn"', camera='model = "webcam"')
    return "run", plan, "--bench", bench, "--lab", folder / "lab", "--json"


def decode(lab, method, run="trial", *more):
    return cli("decode", run, "--method", method, "--lab", lab, "--json", *more)


def cells(lab, *methods, run="trial"):
    options = (part for method in methods for part in ("--method", method))
    done = cli("table", run, "--kind", "methods", *options, "--lab", lab, "--json")
    assert done.status == 0, done.err
    return done.json["cells"]
