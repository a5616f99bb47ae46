"""First steps: the demo, and files to start from."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import say

_STARTERS = Path(__file__).parents[1] / "starters"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
) -> None:
    """Write a commented plan.toml and bench.toml. Files that exist are left alone."""
    folder.mkdir(parents=True, exist_ok=True)
    plan, bench = folder / "plan.toml", folder / "bench.toml"
    for path in (plan, bench):
        if path.exists():
            say(f"{path} exists, and was left as it is.")
        else:
            path.write_bytes((_STARTERS / path.name).read_bytes())
            print(f"Wrote {path}")
    print(f"Next: nimark-lab run {plan} --bench {bench} --dry-run")
