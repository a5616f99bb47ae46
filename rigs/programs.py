"""Finding the program of a command in a bench file."""

import os
import shutil
import sys
from pathlib import Path


def find_program(program: str, folder: Path) -> str:
    """Return the path to run. A bare name is looked up on the PATH.

    A path starts at `folder`, or else at the working folder. Windows does not look in a
    child's working folder, so the path is made absolute.
    """
    if "/" not in program and "\\" not in program:
        return shutil.which(program) or program
    path = os.path.expanduser(program.replace("\\", "/"))  # noqa: PTH111 (never raises)
    places = [(start / path).absolute() for start in (folder, Path())]
    endings = (".exe", ".com", ".bat", ".cmd") if sys.platform == "win32" else ()
    candidates = (f"{place}{ending}" for place in places for ending in (*endings, ""))
    return next(filter(os.path.isfile, candidates), str(places[0]))
