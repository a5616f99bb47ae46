"""Measures, through the command line, what `finetune` gains on new covers with its defaults.

    python -m benchmarks.finetuning $NIMARK_TEST_DATA 100|2000|poses|real|marks [--lab DIR]

`real` trains on cropped/train with three seeds, and reports cropped/test. The others train on
simulated photos of coco/train, and report coco/test. `marks` trains the decoder of
`pimog`, on marks so weak that it makes errors. With `--lab`, the photos are kept for later.
"""

import argparse
import contextlib
import io
import json
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path

import numpy as np

from captures.catalog import Catalog, find_run, get_run
from lab.cli import main
from lab.data.pairs import list_pairs
from lab.methods import load_method
from lab.scoring.summary import summarise
from lab.scoring.update import score_runs
from lab.tables import paired_interval
from lab.training.finetune.compare import fidelity

POSES = "[sweep]\npan_deg = [0, -60, -30, 30, 60]\ndistance_cm = [30, 40, 50, 60]"
PLANS = {
    "100": ("train", "count = 100"),
    "2000": ("train", "crops = 1"),
    "poses": ("train", f"count = 250\n{POSES}"),
    "test": ("test", f"seed = 1\n{POSES}"),
}
STANDARD_POSE = (0, 0, 30)
WEAK = 0.3


def run_command(lab, *args):
    out = io.StringIO()
    with contextlib.redirect_stdout(out):
        try:
            main([*map(str, args), "--lab", str(lab)])
        except SystemExit as error:
            if error.code:
                raise
    return out.getvalue()


def photograph(lab, name, covers, lines, method="pdq"):
    with Catalog(lab) as catalog:
        if find_run(catalog, name):
            return
    plan = lab / f"{name}.toml"
    plan.write_text(
        f'name = "{name}"\ncovers = "{covers.resolve().as_posix()}"\nmethods = ["{method}"]\n'
        f'displays = ["sim-ips"]\ncameras = ["sim-phone"]\n{lines}\n'
    )
    run_command(lab, "run", plan, "--bench", "virtual")


def finetune(lab, run, method, *options):
    started, name = time.perf_counter(), f"{run}-{uuid.uuid4().hex[:6]}"
    command = "finetune", run, "--method", method, "--name", name, "--json", *options
    result = json.loads(run_command(lab, *command))
    facts = {key: result[key] for key in ("best_step", "steps", "validation_ber", "photometry")}
    print(f"{name}: {(time.perf_counter() - started) / 60:.1f} min, {facts}", flush=True)
    return result


def report(lab, run, names, poses=None):
    """Print the results of both methods at each pose, and their paired difference."""
    with Catalog(lab) as catalog:
        runs, methods = [get_run(catalog, run)], [load_method(name, lab) for name in names]
        scored = [score_runs(catalog, runs, method) for method in methods]
        by_pose = defaultdict(list)
        for both in zip(*(scores.outcomes for scores in scored), strict=True):
            by_pose[tuple(both[0].treatment.levels.pose)].append(both)
        pairs = list_pairs(catalog, runs, {})
        for pose in poses or by_pose:
            print(pose)
            here = [pair for pair in pairs if pair.levels.pose == pose]
            for scores, outcomes in zip(scored, zip(*by_pose[pose], strict=True), strict=True):
                restored = fidelity(catalog, scores.method, here)
                print_summary(scores.method.name, summarise(scores, outcomes), restored)
            print_difference(by_pose[pose], methods[0].message_bits)


def print_summary(name, s, restored):
    pictures = ", PSNR {:.2f}, MS-SSIM {:.3f}".format(*restored) if restored else ""
    print(
        f"  {name:12} n {s.n}, failed {s.failed}, BER {s.ber:.2f}, U-BER {s.u_ber:.2f}, "
        f"closest wrong {s.closest_wrong:.2f} of {s.wrong_pairs}, FA {s.false_accepts:.2f}, "
        f"FR {s.false_rejects:.2f}{pictures}"
    )


def print_difference(shots, bits):
    both = [
        (a.errors, b.errors, a.picture_id) for a, b in shots if b.counts and b.errors is not None
    ]
    before, after, covers = zip(*both, strict=True)
    change = 100 / bits * np.array(paired_interval(after, before, covers))
    share = sum(after) / max(sum(before), 1) - 1
    print("  {:+.2f} points ({:+.2f} to {:+.2f}), {:+.1%} of the BER".format(*change, share))


def measure(lab, data, photos, method):
    if photos == "real":
        for part, name in (("train", "real"), ("test", "real-test")):
            run_command(lab, "import", data / "cropped" / part / "pairs.csv", "--name", name)
    elif photos == "marks":
        method = f"pimog@strength={WEAK}"
        for name, part, count in (("marks", "train", 400), ("marks-test", "test", 100)):
            lines = f"count = {count}\nstrengths = [{WEAK}]"
            photograph(lab, name, data / "coco" / part, lines, "pimog")
    else:
        for name in (photos, "test"):
            photograph(lab, name, data / "coco" / PLANS[name][0], PLANS[name][1])
    for seed in range(3 if photos == "real" else 1):
        result = finetune(lab, photos, method, "--seed", seed)
        print({name: round(share) for name, share in result["error_causes"].items()})
        test = f"{photos}-test" if photos in ("real", "marks") else "test"
        report(lab, test, [method, result["name"]], [STANDARD_POSE] if photos.isdigit() else None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("photos", choices=["100", "2000", "poses", "real", "marks"])
    parser.add_argument("--method", default="paper")
    parser.add_argument("--lab", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(options.lab or Path(folder), options.data, options.photos, options.method)
