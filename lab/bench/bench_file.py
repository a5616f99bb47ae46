"""Finding the bench file, and choosing devices from it."""

from pathlib import Path

from lab.errors import LabError
from rigs.bench import Bench, load_bench

DEFAULT_BENCH = Path("bench.toml")


def find_bench(bench: str | Path | None) -> Bench:
    """Load a bench file or "virtual". None means bench.toml in the working folder."""
    if bench is None and not DEFAULT_BENCH.exists():
        raise LabError(
            f"there is no {DEFAULT_BENCH} in {Path.cwd()}. Name a bench file with --bench, use "
            "`--bench virtual` for the simulated bench, or write one with `nimark-lab init`."
        )
    return load_bench(DEFAULT_BENCH if bench is None else bench)
