"""Measures, through the command line, what `finetune` gains on new covers with its defaults.

    python benchmarks/finetuning.py $NIMARK_TEST_DATA real [--method wide]
    python benchmarks/finetuning.py $NIMARK_TEST_DATA virtual [--pair ips phone] [--calibrate]

`real` trains on cropped/train and reports cropped/test. `virtual` trains on photos of covers from
coco/train, or of built-in ones, and reports photos of coco/test, or of other built-in ones.
"""

import argparse
import contextlib
import io
import json
import tempfile
import time
from pathlib import Path

from captures.catalog import Catalog
from captures.catalog.runs import get_run
from lab.cli import main
from lab.methods import load_method
from lab.scoring.summary import summarise
from lab.scoring.update import score_runs
from lab.tables import paired_interval


def run_command(lab, *args):
    out = io.StringIO()
    with contextlib.redirect_stdout(out):
        try:
            main([*map(str, args), "--lab", str(lab)])
        except SystemExit as error:
            if error.code:
                raise
    return out.getvalue()


def photograph(lab, options):
    display, camera = options.pair
    devices = ["--bench", "virtual"]
    if options.calibrate:
        only = ["--display", f"sim-{display}", "--camera", f"sim-{camera}"]
        run_command(lab, "calibrate", *devices, *only)
    for seed, (part, count) in enumerate([("train", options.count), ("test", 100)]):
        covers = (
            "builtin" if options.builtin else (options.data.resolve() / "coco" / part).as_posix()
        )
        plan = lab.parent / f"{part}.toml"
        plan.write_text(
            f'name = "{part}"\ncovers = "{covers}"\ncount = {count}\nseed = {seed}\n'
            f'displays = ["sim-{display}"]\ncameras = ["sim-{camera}"]\nmethods = ["pdq"]\n'
        )
        run_command(lab, "run", plan, *devices)


def report(lab, base):
    with Catalog(lab) as catalog:
        runs = [get_run(catalog, "test")]
        scored = [score_runs(catalog, runs, load_method(name, lab)) for name in (base, "tuned")]
    for scores in scored:
        s = summarise(scores)
        print(
            f"{scores.method.name:6} n {s.n}, failed {s.failed}, BER {s.ber:.2f}, "
            f"U-BER {s.u_ber:.2f}, closest wrong {s.closest_wrong:.2f} of {s.wrong_pairs}, "
            f"FA {s.false_accepts:.2f}, FR {s.false_rejects:.2f}"
        )
    shots = zip(*(scores.outcomes for scores in scored), strict=True)
    both = [
        (a.errors, b.errors, a.picture_id) for a, b in shots if b.counts and b.errors is not None
    ]
    before, after, covers = zip(*both, strict=True)
    change = [value / 10.24 for value in paired_interval(after, before, covers)]
    print("difference {:+.2f} points ({:+.2f} to {:+.2f})".format(*change), end=", ")
    print(f"{sum(after) / sum(before) - 1:+.1%} of the BER")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("photos", choices=["real", "virtual"])
    parser.add_argument("--method", default="paper")
    parser.add_argument("--pair", nargs=2, default=["ips", "phone"])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--builtin", action="store_true")
    parser.add_argument("--calibrate", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lab = Path(folder, "lab")
        if options.photos == "virtual":
            photograph(lab, options)
        else:
            for part in ("train", "test"):
                run_command(
                    lab, "import", options.data / "cropped" / part / "pairs.csv", "--name", part
                )
        start_s = time.process_time()
        tuning = ["train", "--method", options.method, "--name", "tuned", "--json"]
        result = json.loads(run_command(lab, "finetune", *tuning))
        print(f"{time.process_time() - start_s:.0f} CPU-s", end=", ")
        print({key: result[key] for key in ("best_step", "steps", "validation_ber", "photometry")})
        report(lab, options.method)
