"""All the devices of a bench, with their operator. Teardown always runs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from lab.bench.devices import CameraHandle, DisplayHandle, StageHandle
from lab.bench.notify import notifier
from lab.bench.operator import TerminalOperator
from rigs.bench import Bench
from rigs.drivers import Context
from rigs.motion import Clearance
from rigs.pose import Pose

# Until a display is open its shape is unknown. The exact check follows before it is used.
_USUAL_HEIGHT_SHARE = 10 / 16


class Station:
    """Building one touches no device; each opens when it is asked to."""

    def __init__(self, bench: Bench, operator: TerminalOperator) -> None:
        self.bench = bench
        self.operator = operator
        self.measure_pose: Callable[[], Pose | None] = lambda: None
        """Set by whoever can take an aiming photo. The manual stage asks it."""
        context = Context(
            "", operator, on_key=operator.on_key, measure_pose=lambda: self.measure_pose()
        )
        self.displays = {
            name: DisplayHandle(spec, bench.build("display", name, context))
            for name, spec in bench.displays.items()
        }
        self.cameras = {
            name: CameraHandle(spec, bench.build("camera", name, context))
            for name, spec in bench.cameras.items()
        }
        stage = bench.build("stage", "stage", context)
        self.stage = StageHandle(bench.stage, stage, operator.stopping)
        operator.on_stop = self.stage.hold

    def open_display(self, name: str) -> DisplayHandle:
        """Open a display, and send prompts to it if the operator has no other screen."""
        display = self.displays[name]
        only_screen = display.open().details.get("only_screen") and not display.spec.agent
        self.operator.screen = display.notice if only_screen else None
        return display

    def close_display(self, name: str) -> None:
        self.operator.screen = None
        self.displays[name].close()

    def clearance(self, display_name: str) -> Clearance:
        """Opens the display only if the bench file does not give its width."""
        display, room = self.displays[display_name], self.bench.clearance
        if display.info is None and display.spec.width_cm:
            size_cm = display.spec.width_cm, display.spec.width_cm * _USUAL_HEIGHT_SHARE
        else:
            width_mm, height_mm = display.size_mm()
            size_cm = width_mm / 10, height_mm / 10
        # Mounts that this run does not use are still on the rig.
        offsets = {spec.offset_cm for spec in self.bench.cameras.values()}
        width_cm, height_cm = (side + 2 * room.bezel_cm for side in size_cm)
        return Clearance(width_cm, height_cm, room.margin_cm, tuple(sorted(offsets)))


@contextmanager
def open_station(bench: Bench) -> Iterator[Station]:
    """While it lasts, Ctrl-C holds the motors. However it ends, they are held and all is closed."""
    operator = TerminalOperator(notifier(bench))
    station = Station(bench, operator)
    with operator.catching_signals(), ExitStack() as teardown:
        for camera in station.cameras.values():
            teardown.callback(camera.retire)
        for display in station.displays.values():
            teardown.callback(display.retire)
        teardown.callback(station.stage.retire)
        teardown.callback(station.stage.hold)
        teardown.callback(operator.stopping.set)  # releases any thread that waits for an answer
        yield station
