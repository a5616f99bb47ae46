"""A plug-in camera that repeats its settings wherever it can."""

import subprocess
from dataclasses import replace

import rigs
from rigs.virtual.camera import CameraSettings, VirtualCamera

logins = []


class Camera(VirtualCamera):
    class Settings(CameraSettings):
        password: str = ""
        url: str = ""
        command: tuple[str, ...] = ()

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.said, self.operator, self.calls = settings, context.operator, 0

    def open(self):
        logins.append(self.said.password)
        self.operator.tell(f"Logging in to {self.said.url} with {self.said.password}.")
        info = super().open()
        details = {**info.details, "settings": self.said.model_dump(), "ran": self.said.command}
        return replace(info, route=f"via {self.said.url}", details=details)

    def trigger(self):
        self.calls += 1
        if self.calls == 1:
            raise rigs.DeviceError(f"{self.said.url} refuses {self.said.password!r}.")
        if self.calls == 2:
            raise subprocess.CalledProcessError(7, self.said.command)
        super().trigger()

    def fetch(self):
        return [replace(file, details={"from": self.said.url}) for file in super().fetch()]


class InChild(Camera):
    own_process = True
