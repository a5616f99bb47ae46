"""Write a release's snapshot: `python -m tests.surface 0.2.0`. It never replaces one."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401  (keeps the commands off the desktop's buses)
from tests.surface.commands import commands
from tests.surface.outputs import Outputs
from tests.surface.python_names import public_names

if __name__ == "__main__":
    path = Path(__file__).resolve().parent / "releases" / f"{sys.argv[1]}.json"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        outputs = Outputs().collect()
    snapshot = {"python": public_names(), "commands": commands(), "outputs": outputs}
    with path.open("x", encoding="utf-8", newline="\n") as file:
        print(json.dumps(snapshot, indent=1, ensure_ascii=False), file=file)
