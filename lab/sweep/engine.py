"""Taking a run's pending shots. Starting and resuming are the same thing."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

from captures.catalog import Catalog
from captures.catalog.runs import Run
from captures.catalog.states import EventKind
from lab.bench.aiming import measure_stage_pose, settle_s
from lab.bench.clearance import home_stage
from lab.bench.handles import DisplayHandle
from lab.bench.station import Station
from lab.bench.worker import result_of
from lab.plan import Plan
from lab.sweep.capture import Drawn, Shooter
from lab.sweep.checks import Fault
from lab.sweep.preflight import refuse_unsafe
from lab.sweep.schedule import Setup, Shot, Showing, Stop
from lab.sweep.supervisor import Supervisor
from lab.sweep.swaps import confirm_by_aiming, swap_request
from rigs.errors import DeviceError, PositionLost, Stopped

# Showings whose photos may be on their way at once. It bounds memory.
_IN_FLIGHT = 3


class Engine:
    """`report` is called after each attempt, with the shot's id if it was captured."""

    def __init__(
        self,
        catalog: Catalog,
        run: Run,
        plan: Plan,
        station: Station,
        supervisor: Supervisor,
        report: Callable[[int | None], None],
    ) -> None:
        self._catalog, self._plan, self._station = catalog, plan, station
        self._supervisor, self._report = supervisor, report
        self._shooter = Shooter(catalog, run, plan, station)
        self._mounted: Setup | None = None
        self._homed = False

    def take(self, setups: Sequence[Setup]) -> None:
        try:
            refuse_unsafe(self._station, setups)
            for number, setup in enumerate(setups):
                if self._can_shoot(setup):
                    self._take_setup(setup, setups[number:])
        except (Stopped, DeviceError):
            self._station.operator.stop_noticed |= self._station.operator.shutdown.requested
            raise
        finally:
            self._station.stage.halt()
            self._shooter.close()

    def _can_shoot(self, setup: Setup) -> bool:
        usable = self._supervisor.usable
        return usable("display", setup.display) and any(usable("camera", c) for c in setup.cameras)

    def _take_setup(self, setup: Setup, remaining: Sequence[Setup]) -> None:
        station, supervisor = self._station, self._supervisor
        swapped = self._mount(setup)
        # Cameras first: a phone's QR code must be on the terminal before a frame covers it.
        cameras = [station.cameras[name] for name in setup.cameras]
        cameras = [camera for camera in cameras if supervisor.revive(camera)]
        display = station.displays[setup.display]
        if not cameras or not supervisor.revive(display):
            return
        self._shooter.check_fit(display)
        wait_s = settle_s(self._catalog, display, cameras)
        station.measure_pose = partial(
            measure_stage_pose, self._catalog, station, display, cameras[0], self._plan.frame
        )
        self._make_safe(remaining)
        for stop in setup.stops:
            if not self._can_shoot(setup):
                return
            station.operator.between_shots()
            if supervisor.revive(display):
                station.stage.travel(stop.pose, station.clearance(setup.display))
                station.operator.sleep(station.bench.stage.settle_s)
                for camera in cameras if swapped else ():
                    log = partial(supervisor.log, EventKind.AIMED, device=camera.name)
                    confirm_by_aiming(
                        self._catalog, station, self._plan, display.name, camera.name, log
                    )
                swapped = False
                self._take_stop(stop, display, wait_s)

    def _mount(self, setup: Setup) -> bool:
        """Close what is no longer needed and ask for the swap. Says whether there was one."""
        station, before = self._station, self._mounted
        if before and before.display != setup.display:
            station.close_display(before.display)
        for name in set(before.cameras if before else ()) - set(setup.cameras):
            station.cameras[name].close()
        if request := swap_request(station.bench, before, setup):
            self._supervisor.log(EventKind.SWAP, request)
            station.operator.confirm(request)
        self._mounted = setup
        return request is not None

    def _make_safe(self, remaining: Sequence[Setup]) -> None:
        """Check again with the open display's true size, then from where the stage really is."""
        station = self._station
        if not self._homed:
            refuse_unsafe(station, remaining)
            station.operator.raise_if_stopped()
            home_stage(station, [remaining[0].display])
            self._homed = True
        refuse_unsafe(station, remaining, start=station.stage.position())

    def _take_stop(self, stop: Stop, display: DisplayHandle, wait_s: float) -> None:
        """Returns only when every photo of this pose has been judged, retakes included."""
        waiting = deque(stop.showings)
        flying: dict[Future[Fault | None], Shot] = {}
        ahead: dict[Showing, Future[Drawn]] = {}
        room = _IN_FLIGHT * len(self._plan.cameras)
        while waiting or flying:
            self._station.operator.between_shots()
            timeout_s = 0 if waiting and len(flying) < room else 0.1
            for done in wait(flying, timeout_s, FIRST_COMPLETED).done:
                if again := self._settle(flying.pop(done), done):
                    waiting.append(again)
            if not waiting or len(flying) >= room:
                continue
            showing = waiting.popleft()
            if not (shots := self._ready(showing, display)):
                continue
            frame = ahead.pop(showing, None) or self._shooter.prepare(display, shots[0])
            if waiting and waiting[0] not in ahead:
                ahead[waiting[0]] = self._shooter.prepare(display, waiting[0].shots[0])
            fired = self._fire(display, result_of(frame), shots, wait_s)
            flying |= fired
            if missed := tuple(shot for shot in shots if shot not in fired.values()):
                waiting.appendleft(Showing(showing.picture, missed))
            if not fired:
                ahead.clear()  # A display may come back at another size.

    def _ready(self, showing: Showing, display: DisplayHandle) -> list[Shot]:
        """The shots whose devices are open, or can be opened again."""
        revive, cameras = self._supervisor.revive, self._station.cameras
        return [shot for shot in showing.shots if revive(cameras[shot.camera]) and revive(display)]

    def _fire(
        self, display: DisplayHandle, drawn: Drawn, shots: Sequence[Shot], wait_s: float
    ) -> dict[Future[Fault | None], Shot]:
        try:
            fired = self._shooter.shoot(display, drawn, shots, wait_s)
        except PositionLost:
            raise
        except DeviceError as error:
            self._supervisor.blame(("display", display.name), str(error))
            return {}
        self._supervisor.health.worked(("display", display.name))
        return fired

    def _settle(self, shot: Shot, verdict: Future[Fault | None]) -> Showing | None:
        """Book an attempt's end. Returns the showing for its retake, if it gets one."""
        try:
            fault: Fault | DeviceError | None = verdict.result()
        except DeviceError as error:
            fault = error
        if fault is None:
            self._supervisor.succeeded(shot)
        again = fault is not None and self._supervisor.faulted(shot, fault)
        self._report(shot.id if fault is None else None)
        return Showing(shot.picture, (shot,)) if again else None
