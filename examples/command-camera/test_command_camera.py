import sys

import pytest
from PIL import Image

import rigs
from rigs.contract import Assistant, CameraContract

PRINT_PHOTO = "import sys; sys.stdout.buffer.write(open('scene.jpg', 'rb').read())"


class TestCommandCamera(CameraContract):
    @pytest.fixture
    def device(self, tmp_path):
        Image.new("RGB", (64, 48)).save(tmp_path / "scene.jpg")
        bench = tmp_path / "bench.toml"
        bench.write_text(
            "[cameras.pi]\n"
            'driver = "command"\n'
            f"command = ['{sys.executable}', '-c', \"{PRINT_PHOTO}\"]\n",
            "utf-8",
        )
        return rigs.load_bench(bench).build("camera", "pi", rigs.Context("pi", Assistant()))
