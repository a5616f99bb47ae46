"""What a new user starts from: a plan, a bench file and the demo."""

from pathlib import Path

from lab.progress import note

FOLDER = Path(__file__).parent


def write_starters(folder: Path) -> list[Path]:
    """Write plan.toml and bench.toml unless they exist, and return those that were written."""
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for path in (folder / "plan.toml", folder / "bench.toml"):
        if path.exists():
            note(f"{path} exists, and was left as it is.")
        else:
            path.write_bytes((FOLDER / path.name).read_bytes())
            written.append(path)
    return written
