"""Checks the short trial of photometric calibration against full trainings with and without it.

python -m benchmarks.photometry $NIMARK_TEST_DATA
"""

import json
import math
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks.finetuning import finetune, photograph, run_command
from lab.training.finetune import candidates

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lab, coco = Path(folder), Path(sys.argv[1], "coco")
        pair = "--display", "sim-ips", "--camera", "sim-phone"
        run_command(lab, "calibrate", "--bench", "virtual", *pair)
        photograph(lab, "train", coco / "train", "count = 100")
        photograph(lab, "val", coco / "val", "count = 100")
        for flag in ("--photometry", "--no-photometry"):
            with patch.object(candidates, "_CLEAR_GAIN", math.inf):  # The calibration always wins.
                name = finetune(lab, "train", "paper", flag)["name"]
            decoded = run_command(
                lab, "decode", "val", "--method", name, "--include-seen", "--json"
            )
            print(f"{flag}: BER {json.loads(decoded)['ber']:.2f} on coco/val", flush=True)
