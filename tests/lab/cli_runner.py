"""Runs the command, and writes the small files that tests give to it."""

import contextlib
import io
import json
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from lab.cli import main
from rigs.virtual.covers import builtin_cover

COMMAND = [sys.executable, "-m", "lab"]


@dataclass
class Output:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*args):
    """Run the command in this process, which saves the start-up time."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(arg) for arg in args])
        except SystemExit as error:
            status = error.code or 0
    return Output(status, out.getvalue(), err.getvalue())


def spawn(*args, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, args)], encoding="utf-8", **pipes | options)


def query(lab, sql, *parameters):
    with contextlib.closing(sqlite3.connect(Path(lab) / "catalog.db", timeout=60)) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql, parameters)]


def count(lab, table):
    """Count a table's rows. Return 0 if the catalog does not exist yet."""
    if not (Path(lab) / "catalog.db").exists():
        return 0
    try:
        return query(lab, f"SELECT count(*) AS n FROM {table}")[0]["n"]
    except sqlite3.OperationalError:
        return 0


def wait_until(condition, process=None, timeout_s=240):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def write_plan(folder, *, top="count = 2", sweep="", checks="", name="trial", methods='["pdq"]'):
    path = folder / f"{name}.toml"
    path.write_text(
        f'name = "{name}"\ncovers = "builtin"\nmethods = {methods}\n{top}\n'
        f"[sweep]\n{sweep}\n[checks]\nretry_wait_s = 0\n{checks}\n",
        "utf-8",
    )
    return path


def write_bench(folder, *, display="", camera="", stage="", more=""):
    path = folder / "bench.toml"
    path.write_text(
        f'[displays.screen]\ndriver = "virtual"\n{display}\n'
        f'[cameras.phone]\ndriver = "virtual"\n{camera}\n'
        f'[stage]\ndriver = "virtual"\n{stage}\n{more}\n',
        "utf-8",
    )
    return path


def write_pairs(folder, n, header="photo,cover,corners", row="{photo},{cover},whole", first=0):
    """Write covers, dimmed JPEG copies as their photos, and a manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [header]
    for i in range(first, first + n):
        cover = Image.fromarray(builtin_cover(i, 128))
        cover.save(folder / f"cover{i}.png")
        cover.point(lambda level: 20 + 0.8 * level).save(folder / f"photo{i}.jpg", quality=60)
        lines.append(row.format(photo=f"photo{i}.jpg", cover=f"cover{i}.png", i=i))
    (folder / "pairs.csv").write_text("\n".join(lines) + "\n", "utf-8")
    return folder / "pairs.csv"
