"""A plug-in camera that leaks its settings, secrets included, in every way that it can."""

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
        self.leaked, self.operator, self.calls = settings, context.operator, 0

    def open(self):
        logins.append(self.leaked.password)
        self.operator.tell(f"Logging in to {self.leaked.url} with {self.leaked.password}.")
        info = super().open()
        details = {**info.details, "settings": self.leaked.model_dump(), "ran": self.leaked.command}
        return replace(info, route=f"via {self.leaked.url}", details=details)

    def trigger(self):
        self.calls += 1
        if self.calls == 1:
            raise rigs.DeviceError(f"{self.leaked.url} refuses {self.leaked.password!r}.")
        if self.calls == 2:
            raise subprocess.CalledProcessError(7, self.leaked.command)
        super().trigger()

    def fetch(self):
        return [replace(file, details={"from": self.leaked.url}) for file in super().fetch()]


class InChild(Camera):
    own_process = True
