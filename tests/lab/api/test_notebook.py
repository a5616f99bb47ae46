"""`Lab` in a real Jupyter kernel."""

import os
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import run_kernel, start_new_kernel
from nbclient import NotebookClient

from tests.lab.cli_runner import count

ROOT = Path(__file__).parents[3]
BY_HAND = '[displays.screen]\ndriver = "virtual"\n[cameras.phone]\ndriver = "virtual"\n'
RUN_BY_HAND = """
from lab import Lab, Plan
result = Lab("lab").run(Plan(name="hand", covers="builtin", count=2, methods="pdq"), "hand.toml")
print(result.captured, result.stopped)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    Path("hand.toml").write_text(BY_HAND, "utf-8")


def test_the_example_shows_progress_a_table_a_data_frame_and_a_plot():
    notebook = nbformat.read(ROOT / "examples" / "plan_to_plot.ipynb", 4)
    NotebookClient(notebook).execute()
    _, run, table, frame, plot = (
        [output["data"] for output in cell.outputs if "data" in output]
        for cell in notebook.cells
        if cell.cell_type == "code"
    )
    assert '<progress value="20" max="20">' in "".join(each.get("text/html", "") for each in run)
    assert "20 of 20 shots captured" in run[-1]["text/plain"]
    assert "<table" in table[-1]["text/html"]
    assert "SIMULATED" in table[-1]["text/html"]
    assert "ber_high" in frame[-1]["text/html"]
    assert "image/png" in plot[-1]


@pytest.mark.parametrize(
    ("answer", "printed"),
    [("", "2 None"), ("stop", "0 Stopped by the operator."), (None, "0 A person is needed")],
)
def test_a_prompt_is_asked_in_the_notebook(answer, printed):
    prompts, lines = [], []

    def ask(request):
        prompts.append(request["content"]["prompt"])
        assert count("lab", "captures") == 0
        kernel.input(answer)

    def collect(message):
        if message["content"].get("name") == "stdout":
            lines.append(message["content"]["text"])

    with run_kernel() as kernel:
        reply = kernel.execute_interactive(
            RUN_BY_HAND,
            allow_stdin=answer is not None,
            stdin_hook=ask,
            output_hook=collect,
            timeout=300,
        )
    assert reply["content"]["status"] == "ok", reply["content"]
    assert "".join(lines).startswith(printed)
    assert ["30 cm" in prompt for prompt in prompts] == ([] if answer is None else [True])


@pytest.mark.posix("signals")
def test_interrupting_the_kernel_stops_the_run_and_it_can_be_resumed():
    lines = []

    def interrupt(request):
        manager.interrupt_kernel()
        kernel.input("")

    def collect(message):
        if message["content"].get("name") == "stdout":
            lines.append(message["content"]["text"])

    def execute(code, answer):
        reply = kernel.execute_interactive(
            code, stdin_hook=answer, output_hook=collect, timeout=300
        )
        assert reply["content"]["status"] == "ok", reply["content"]

    manager, kernel = start_new_kernel()
    try:
        execute(RUN_BY_HAND, interrupt)
        execute('print(Lab("lab").resume("hand").captured)', lambda _: kernel.input(""))
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "".join(lines).splitlines() == ["0 Stopped by the operator.", "2"]
