"""What the command does with its streams, its arguments and the errors of libraries."""

import logging
import os
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

from lab.cli import main
from tests.lab.cli_runner import COMMAND, cli, write_pairs

BUFFERED = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
# Streams as Python sets them up on a Western Windows, when they are redirected.
AS_ON_WINDOWS = """
import sys
from lab.cli import main
for stream in (sys.stdout, sys.stderr):
    stream.reconfigure(encoding="cp1252", newline="\\r\\n")
main()
"""


def as_on_windows(*args):
    return subprocess.run([sys.executable, "-c", AS_ON_WINDOWS, *args], capture_output=True)


def failing_with(monkeypatch, act):
    monkeypatch.setattr("rigs.remote.create_keys", lambda *_: act())
    return cli("keys")


def test_a_redirected_table_is_utf_8_with_single_line_ends(tmp_path):
    header, row = "photo,cover,corners,camera", "{photo},{cover},whole,小米"
    lab = "--lab", tmp_path / "lab"
    assert cli("import", write_pairs(tmp_path, 2, header, row), "--name", "r", *lab).status == 0
    command = "table", "r", "--method", "pdq", "--format", "csv", *lab
    printed = as_on_windows(*command).stdout
    assert "小米".encode() in printed
    assert b"\r" not in printed
    assert printed.decode() == cli(*command).out


def test_a_redirected_error_is_utf_8(tmp_path):
    done = as_on_windows("keys", tmp_path, "--controller", "小米")
    assert done.returncode == 2
    assert "'小米' cannot name" in done.stderr.decode()


@pytest.mark.parametrize("text", ["%NIMARK_NAME%", "$NIMARK_NAME", "~", "*"])
def test_arguments_are_not_expanded_on_windows(tmp_path, monkeypatch, capsys, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "found").touch()
    monkeypatch.setenv("NIMARK_NAME", "expanded")
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["nimark-lab", "keys", "--controller", text])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert f"{text!r} cannot name" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("closed", "args", "status"),
    [("stdout", ["--version"], 1), ("stderr", ["keys", "--controller", "?"], 2)],
)
def test_a_closed_pipe_ends_the_command_quietly(tmp_path, closed, args, status):
    reading, writing = os.pipe()
    os.close(reading)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed: writing}
    done = subprocess.run([*COMMAND, *args], cwd=tmp_path, env=BUFFERED, **pipes)
    os.close(writing)
    assert (done.returncode, done.stdout or b"", done.stderr or b"") == (status, b"", b"")


@pytest.mark.linux("/dev/full")
def test_output_that_does_not_fit_the_disk_is_an_error():
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = subprocess.run(
            [*COMMAND, "--version"], stdout=full, stderr=subprocess.PIPE, env=BUFFERED
        )
    assert done.returncode == 2
    assert (
        done.stderr
        == b"Error: No space left on device. Check the path, its rights and free space.\n"
    )


@pytest.mark.posix("a process that starts without standard error")
def test_without_standard_error_no_message_goes_to_the_output(tmp_path):
    done = subprocess.run(
        [*COMMAND, "keys", tmp_path, "--controller", "?"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.close(2),
    )
    assert (done.returncode, done.stdout) == (2, b"")


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: bytearray(2**60),
        lambda: np.empty(2**60, np.uint8),
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: cv2.resize(np.zeros((1, 1)), (2**28, 2**28)),
    ],
    ids=["python", "numpy", "torch", "opencv"],
)
def test_lack_of_memory_is_named(monkeypatch, allocate):
    done = failing_with(monkeypatch, allocate)
    assert done.status == 2
    assert done.err.startswith("Error: not enough memory. Close other programs")


def test_what_apples_gpu_lacks_is_named_with_its_cure(monkeypatch):
    def act():
        raise RuntimeError("MPS: Unsupported Border padding mode")

    done = failing_with(monkeypatch, act)
    assert done.status == 2
    assert done.err.endswith("Border padding mode). Use --device cpu.\n")


def test_a_bug_keeps_its_traceback(monkeypatch):
    with pytest.raises(ZeroDivisionError):
        failing_with(monkeypatch, lambda: 1 / 0)


def test_a_logged_warning_is_printed_plainly_once_in_each_command(monkeypatch, tmp_path):
    def act():
        for encoding in ("GBK", "GBK", "Big5"):
            logging.getLogger("rigs.settings").warning("read as %s.", encoding)
        logging.getLogger("rigs.settings").info("a detail")
        return tmp_path, tmp_path

    for _ in range(2):
        assert (
            failing_with(monkeypatch, act).err == "Warning: read as GBK.\nWarning: read as Big5.\n"
        )
