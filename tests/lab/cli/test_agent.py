import re
import signal
import subprocess
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import lab
import rigs
from lab.cli import main
from rigs.contract import Assistant
from tests.rigs.fake_grbl import FakeGrbl

REQUIREMENTS = Path(__file__).parents[3] / "examples" / "agent-requirements.txt"
COMMAND = "from lab.cli import main; main()"
LOAD_DRIVERS = """
from importlib.util import find_spec
from rigs.drivers import find_driver
assert not find_spec("torch")
for name in ("webcam", "adb", "phone", "folder"):
    find_driver("camera", name)
find_driver("display", "browser")
find_driver("stage", "marlin")
"""


def light_python(folder):
    """A new environment with links to the agent's requirements, and to nothing else."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    wanted, linked = re.findall(r"^\w.*", REQUIREMENTS.read_text(), re.MULTILINE), set()
    while wanted:
        requirement = Requirement(wanted.pop())
        needed = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if needed and requirement.name not in linked:
            linked.add(requirement.name)
            package = distribution(requirement.name)
            assert requirement.specifier.contains(package.version, prereleases=True)
            wanted += package.requires or []
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(package.locate_file(top))
    (site / "nimark_lab.pth").write_text(str(Path(lab.__file__).parents[1]))
    return folder / "bin" / "python"


@pytest.mark.posix("symbolic links, a pty and SIGINT")
def test_an_agent_without_torch_serves_the_lines_that_it_prints(tmp_path, monkeypatch):
    python = light_python(tmp_path / "venv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([python, "-c", LOAD_DRIVERS], check=True)
    with pytest.raises(SystemExit, match="0"):
        main(["keys"])
    with FakeGrbl() as board:
        Path("there.toml").write_text(
            '[cameras."left cam"]\ndriver = "virtual"\nmodel = "webcam"\n'
            f'[stage]\ndriver = "grbl"\nport = "{board.port}"\nboot_s = 0\n'
            'pan_deg = { letter = "X", limits = [-60, 60] }\n'
        )
        options = ["--listen", "tcp://127.0.0.1:0", "--keys", "keys/agent"]
        command = [python, "-c", COMMAND, "agent", "there.toml", *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as agent:
            try:
                said = []
                while (line := agent.stderr.readline()) and "Ctrl-C" not in line:
                    said.append(line)
                assert line, said
                Path("here.toml").write_text("".join(said[1:]))
                bench, context = rigs.load_bench("here.toml"), rigs.Context("", Assistant())
                camera = bench.build("camera", "left cam", context)
                stage = bench.build("stage", "stage", context)
                assert camera.open().simulated
                camera.trigger()
                assert camera.fetch()[0].data.startswith(b"\xff\xd8")
                stage.open()
                stage.home()
                stage.move(rigs.Pose(25, 0, 30))
                assert board.true["X"] == pytest.approx(25)
                camera.close()
                stage.close()
            finally:
                agent.send_signal(signal.SIGINT)
            assert agent.wait(30) == 0


def test_a_bench_with_nothing_to_serve_is_bad_input(tmp_path, capsys):
    (tmp_path / "empty.toml").touch()
    with pytest.raises(SystemExit, match="2"):
        main(["agent", str(tmp_path / "empty.toml"), "--listen", "tcp://127.0.0.1:0"])
    assert "has no device" in capsys.readouterr().err
