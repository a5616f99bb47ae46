"""Times decoding, from photos to bits, against baselines. The comparison of cores needs Linux.

python -m benchmarks.decode_speed
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pdqhash
import torch

from benchmarks.large_lab import add_run, small_lab
from benchmarks.large_photos import large_photo
from benchmarks.timing import medians_s
from captures.frame import lay_out, render_frame
from captures.locate import locate
from lab.methods import Method, load_method
from lab.methods.messages import message_bits
from rigs.pose import Pose
from rigs.virtual.covers import builtin_cover
from rigs.virtual.models import DISPLAYS

POSES = [Pose(0, 0, 30), Pose(60, 0, 30), Pose(0, 0, 60), Pose(60, 0, 60)]
RUN_CAPTURES = 2000
DECODE_RUN = """
import os, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[2])])
from captures.catalog import Catalog
from captures.catalog.runs import get_run
from lab.scoring.decode import decode_run
from lab.methods import load_method
catalog, method = Catalog(sys.argv[1]), load_method("paper", device="cpu")
began = time.perf_counter()
decode_run(catalog, get_run(catalog, "large"), method)
print(time.perf_counter() - began)
"""


def jpeg_to_bits(method: Method, pose: Pose, folder: Path, covers: int = 12) -> None:
    layout = lay_out((1920, 1080), DISPLAYS["ips"].width_mm, (512, 512))
    pictures = np.stack([builtin_cover(seed) for seed in range(covers)])
    messages = np.stack([message_bits(str(seed), 1024) for seed in range(covers)])
    keys, paths = method.register(pictures, messages), [folder / f"{n}.jpg" for n in range(covers)]
    for code, path in enumerate(paths):
        path.write_bytes(large_photo(render_frame(pictures[code], layout, code), pose))

    def ber(max_reduce: int = 8) -> float:
        errors = []
        for path, key, message in zip(paths, keys, messages, strict=True):
            picture = locate(path.read_bytes(), [layout], max_reduce=max_reduce).picture
            errors.append(method.read(key[None], method.features(picture[None])) != message)
        return 100 * float(np.mean(errors))

    ours_s, imread_s = medians_s(ber, lambda: [cv2.imread(str(p)).shape for p in paths], rounds=3)
    print(
        f"12 MP JPEG to bits, {pose}: {1e3 * ours_s / covers:.0f} ms, {ours_s / imread_s:.2f}× "
        f"cv2.imread; BER {ber():.2f}%, and {ber(1):.2f}% at full scale (simulated)",
        flush=True,
    )


def pictures_to_bits(method: Method, count: int = 64) -> None:
    pictures = np.stack([builtin_cover(seed) for seed in range(count)])
    keys = method.register(pictures, np.zeros((count, 1024), np.uint8))
    ours_s, pdq_s = medians_s(
        lambda: method.read(keys, method.features(pictures)),
        lambda: [pdqhash.compute(picture) for picture in pictures],
    )
    print(
        f"512×512 pictures to bits, {method.name}: {1e3 * ours_s / count:.2f} ms, "
        f"{ours_s / pdq_s:.2f}× pdqhash.compute",
        flush=True,
    )


def compare_cores(folder: Path) -> None:
    lab = small_lab(folder)
    add_run(lab, "large", RUN_CAPTURES)
    unlimited = {key: value for key, value in os.environ.items() if "THREADS" not in key}
    rates = []
    for count in (1, 2):
        copy = shutil.copytree(lab, folder / f"on-{count}")
        command = [sys.executable, "-c", DECODE_RUN, copy, str(count)]
        rates.append(RUN_CAPTURES / float(subprocess.check_output(command, env=unlimited)))
    print(
        f"decoding a run: {rates[0]:.0f} captures a second on one core, {rates[1]:.0f} on two, "
        f"{rates[1] / rates[0]:.2f}×"
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for pose in POSES:
            jpeg_to_bits(load_method("paper", device="cpu"), pose, Path(scratch))
        for name in ("paper", "wide"):
            pictures_to_bits(load_method(name, device="cpu"))
        compare_cores(Path(scratch))
