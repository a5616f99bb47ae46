"""A private message bus with a stand-in desktop, which reports the sleep blocks that it grants."""

import contextlib
import subprocess
import sys

_SERVICES = ("org.freedesktop.ScreenSaver", "org.freedesktop.PowerManagement")
# No service folders, so that the bus cannot start a real desktop's programs.
_CONFIG = """<busconfig><listen>unix:path={socket}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""
_DESKTOP = f"""
from jeepney import HeaderFields, MatchRule, message_bus, new_method_return
from jeepney.io.blocking import open_dbus_connection
bus, clients = open_dbus_connection(), set()
for name in {_SERVICES}:
    bus.send_and_get_reply(message_bus.RequestName(name))
bus.send_and_get_reply(message_bus.AddMatch(MatchRule(member="NameOwnerChanged")))
print("ready", flush=True)
while message := bus.receive():
    fields = message.header.fields
    member = fields.get(HeaderFields.member)
    if member in ("Inhibit", "UnInhibit"):
        clients.add(fields[HeaderFields.sender])
        print(fields[HeaderFields.destination], member, flush=True)
        bus.send(new_method_return(message, *(("u", (1,)) if member == "Inhibit" else ())))
    elif member == "NameOwnerChanged" and message.body[0] in clients:
        print("disconnected", flush=True)
"""


class Desktop:
    def __init__(self, bus, process):
        self.bus, self._process = bus, process

    def next_event(self):
        return self._process.stdout.readline().strip()


@contextlib.contextmanager
def running_desktop(program, folder, monkeypatch):
    """Point this process and its children to the bus, and let wakepy use it."""

    def start(*command):
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        return process

    (config := folder / "bus.conf").write_text(_CONFIG.format(socket=folder / "bus"), "utf-8")
    with contextlib.ExitStack() as stack:
        bus = start(program("dbus-daemon"), f"--config-file={config}", "--print-address")
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus.stdout.readline().strip())
        for name in "WAKEPY_FAKE_SUCCESS", "XDG_SESSION_DESKTOP":
            monkeypatch.delenv(name, raising=False)
        desktop = Desktop(bus, start(sys.executable, "-c", _DESKTOP))
        assert desktop.next_event() == "ready"
        yield desktop
