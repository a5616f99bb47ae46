import json
import sys

import pytest

from lab.bench.notify import notifier
from rigs import load_bench

RECORD = "import sys; open('said', 'w', encoding='utf-8').write(sys.argv[1])"
MESSAGE = '5% of "a" & del %OS% | b > c!\nnext'


def write_program(path):
    """Write a program that records its argument."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        path = path.with_suffix(".cmd")
        path.write_text(f'@"{sys.executable}" -c "{RECORD}" %*\n', "utf-8")
    else:
        path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{RECORD}" "$@"\n', "utf-8")
        path.chmod(0o755)


def send(folder, program, message):
    (folder / "bench.toml").write_text(f"notify = [{json.dumps(program)}]", "utf-8")
    return notifier(load_bench(folder / "bench.toml"))(message)


@pytest.mark.parametrize("program", ["./tools/call", "tools/call", ".\\tools\\call"])
def test_a_program_beside_the_bench_file_is_found_from_any_folder(tmp_path, monkeypatch, program):
    write_program(tmp_path / "my bench/tools/call")
    monkeypatch.chdir(tmp_path)
    assert send(tmp_path / "my bench", program, "done") is None
    assert (tmp_path / "my bench/said").read_text("utf-8") == "nimark-lab: done"


def test_a_batch_file_gets_nothing_that_its_shell_would_act_on(tmp_path):
    write_program(tmp_path / "call.cmd")
    assert send(tmp_path, "./call.cmd", MESSAGE) is None
    wanted = "nimark-lab: 5\uff05 of 'a' \uff06 del \uff05OS\uff05 \uff5c b \uff1e c\uff01 next"
    assert (tmp_path / "said").read_text("utf-8") == wanted


def test_a_missing_program_is_named(tmp_path):
    assert send(tmp_path, "./absent", "done").startswith("./absent cannot be run")
