"""Which lab folder is used when none is named."""

import os
from pathlib import Path

DEFAULT_LAB = Path("nimark-data")
LAB_VARIABLE = "NIMARK_LAB"


def lab_path(lab: str | Path | None) -> Path:
    """Return `lab`, or else the environment's folder, or else the default."""
    return Path(lab or os.environ.get(LAB_VARIABLE) or DEFAULT_LAB)
