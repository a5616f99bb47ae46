"""Finds what limits a fine-tuned model, by switching off one effect of the simulator at a time.

    python -m benchmarks.remaining_errors $NIMARK_TEST_DATA

For each change it takes new photos, fine-tunes briefly, and decodes photos of coco/val. The changes
last only for this process, and its labs are deleted.
"""

import json
import sys
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from benchmarks.finetuning import finetune, photograph, run_command
from rigs.virtual import processing
from rigs.virtual.models import CAMERAS, DISPLAYS

STEPS = 600
LOCKED, LOCKED_ISO = "tone: a locked exposure and white balance, and no HDR", 60
CHANGES = {
    "nothing": ({}, {}),
    "clipping: a third of the exposure": ({}, {"metered_grey": 0.32 / 3}),
    "glare: no reflection or flare": ({"reflectance": 0, "glow": 0}, {"flare": 0}),
    "alignment: no lens distortion": ({}, {"k1": 0, "k2": 0}),
    "moiré: no sharp core in the lens": ({}, {"core_share": 0}),
    # A meter that wants ever more light leaves the exposure at its limit, which is set below.
    LOCKED: ({}, {"local_tone": 0, "white_balance": 0, "metered_grey": 100}),
}


def measure(lab: Path, data: Path) -> str:
    photograph(lab, "train", data / "coco" / "train", "count = 140")
    photograph(lab, "val", data / "coco" / "val", "count = 60")
    result = finetune(lab, "train", "paper", "--steps", STEPS)
    bers = [
        json.loads(run_command(lab, "decode", "val", "--method", name, "--include-seen", "--json"))[
            "ber"
        ]
        for name in ("paper", result["name"])
    ]
    causes = {name: round(share) for name, share in result["error_causes"].items()}
    return f"BER {bers[0]:.2f}, fine-tuned {bers[1]:.2f}; the oracles' estimates: {causes}"


if __name__ == "__main__":
    for name, (display, camera) in CHANGES.items():
        with (
            patch.dict(DISPLAYS, ips=replace(DISPLAYS["ips"], **display)),
            patch.dict(CAMERAS, phone=replace(CAMERAS["phone"], **camera)),
            patch.object(processing, "_MAX_ISO", LOCKED_ISO) if name == LOCKED else nullcontext(),
            tempfile.TemporaryDirectory() as folder,
        ):
            print(f"{name}: {measure(Path(folder), Path(sys.argv[1]))}", flush=True)
