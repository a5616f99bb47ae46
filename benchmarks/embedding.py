"""Prints the paper's Table 2 from the virtual bench, on coco/test.

    python -m benchmarks.embedding $NIMARK_TEST_DATA

It then tries the shipped networks on every pair of devices at harder poses, and measures their
marks at the networks' own size, as their authors do.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from lab import Lab, load_method
from lab.data.marks import fidelity_of
from lab.plan import load_plan

PLAN = load_plan(Path(__file__).parents[1] / "examples" / "table-2" / "plan.toml").plan
NETWORKS = ("pimog", "srwss")


def changed_plan(**changes):
    return type(PLAN)(**PLAN.model_dump() | changes)


def at_own_size(name, covers):
    method, random = load_method(name), np.random.default_rng(0)
    found = []
    for path in sorted(covers.iterdir()):
        cover = np.array(Image.open(path).convert("RGB").resize((128, 128), Image.BILINEAR))
        message = random.integers(0, 2, method.message_bits, np.uint8)
        found.append(fidelity_of(cover, method.embed(cover, message)))
    print("{} at 128×128: PSNR {:.2f} dB, SSIM {:.3f}".format(name, *np.mean(found, axis=0)))


def main(covers):
    harder = {"pan_deg": [0, 60], "distance_cm": [30, 60]}
    every = {"count": 20, "displays": (), "cameras": (), "methods": NETWORKS, "sweep": harder}
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        lab.run(changed_plan(covers=covers, count=100), "virtual")
        table = lab.table(PLAN.name, kind="methods")
        print(table.render("markdown", metrics="ber,auc,false-accepts,false-rejects"), flush=True)
        lab.run(changed_plan(covers=covers, name="devices", **every), "virtual")
        print(lab.table("devices").render("markdown", metrics="ber"))
        print(lab.table("devices", pool="display,camera").render("markdown", metrics="ber"))
    for name in NETWORKS:
        at_own_size(name, covers)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "coco" / "test")
