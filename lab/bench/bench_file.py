"""Finding the bench file, the devices in it, and the devices that could be added to it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.errors import LabError
from rigs.bench import Bench, DeviceSpec, load_bench
from rigs.drivers import Kind

DEFAULT_BENCH = Path("bench.toml")


def find_bench(bench: str | Path | None) -> Bench:
    """Load a bench file or "virtual". None means bench.toml in the working folder."""
    if bench is None and not DEFAULT_BENCH.exists():
        raise LabError(
            f"there is no {DEFAULT_BENCH} in {Path.cwd()}. Name a bench file with --bench, use "
            "`--bench virtual` for the simulated bench, or write one with `nimark-lab init`."
        )
    return load_bench(DEFAULT_BENCH if bench is None else bench)


def listed_devices(bench: Bench) -> list[DeviceSpec]:
    """Return the devices that the bench file lists. A file without any is refused."""
    stages = [bench.stage] if "stage" in bench.data else []
    if specs := [*bench.displays.values(), *stages, *bench.cameras.values()]:
        return specs
    raise LabError(f"{bench.source} has no device. Add the lines that `nimark-lab devices` prints.")


def choose_devices(bench: Bench, kind: Kind, names: Sequence[str] | None) -> list[str]:
    """Check the names of displays or cameras. Without any, return all that the bench has."""
    there = bench.displays if kind == "display" else bench.cameras
    return [bench.spec(kind, name).name for name in dict.fromkeys(names or there)]


def discover_devices() -> dict[str, list[tuple[str, str]]]:
    """Return a description and bench-file lines for each attached device, by kind."""
    from rigs import cameras, displays, stages  # The drivers are slow to import.

    kinds = {"displays": displays.discover, "stages": stages.discover, "cameras": cameras.discover}
    with ThreadPoolExecutor() as pool:
        return dict(zip(kinds, pool.map(lambda search: search(), kinds.values()), strict=True))
