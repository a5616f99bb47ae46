"""The virtual camera in the gphoto2 wheel. Its driver must run in a child process."""

import sys

import pytest

# It learns a file's size when it starts, and its content at each download.
PADDED_BYTES = 600_000


class Scene:
    def __init__(self, folder, monkeypatch, jpeg):
        if sys.platform == "win32":
            pytest.skip("gphoto2 does not exist for Windows")
        self.path = folder / "vcamera" / "scene.jpg"
        self.path.parent.mkdir()
        self.show(jpeg)
        monkeypatch.setenv("VCAMERADIR", str(self.path.parent))
        monkeypatch.setenv("HOME", str(folder))

    def show(self, jpeg):
        assert len(jpeg) <= PADDED_BYTES
        self.path.write_bytes(padded := jpeg.ljust(PADDED_BYTES, b"\0"))
        return padded
