"""What all motor stages do alike: limits, homing, backlash, and knowing where they stand."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rigs.drivers import Context
from rigs.errors import DeviceError, PositionLost, RigError, SettingsError, Stopped
from rigs.gimbal import DEFAULT_GIMBAL
from rigs.motion import beyond_limits
from rigs.pose import Pose
from rigs.protocols import DeviceInfo, Limits
from rigs.stages.axes import Axis, MotorSettings
from rigs.stages.board import Board, Coordinates
from rigs.stages.line import Line
from rigs.stages.manual import Guide, describe

_HOME_TOLERANCE = 0.5
_ROUNDING = 1e-6


class MotorStage:
    """Takes and returns poses. Inside, every `Pose` holds the values of the three axes."""

    route: ClassVar[str]

    def __init__(self, settings: MotorSettings, context: Context) -> None:
        self._settings, self._context = settings, context
        self._motors = settings.motors()
        self._by_hand = [name for name, axis in settings.axes().items() if axis.by_hand]
        self._limits = settings.as_limits()
        self._axis_limits = replace(self._limits, gimbal=DEFAULT_GIMBAL, home=None)
        self._guide = Guide(replace(context, measure_pose=context.measure_pose and self._measure))
        self._turn = threading.RLock()
        self._mover: threading.Thread | None = None
        self._open: tuple[Line, Board] | None = None
        self._pose: Pose | None = None
        self._offsets: dict[str, float] = {}
        self._seated: set[str] = set()

    def _board(self, line: Line) -> Board:
        raise NotImplementedError

    def limits(self) -> Limits:
        return self._limits

    def open(self) -> DeviceInfo:
        self.close()
        with self._turn:
            port = self._settings.port
            if "/" in port:
                port = str(self._context.folder / Path(port).expanduser())
            line = Line(port, self._settings.baud, self._context.name)
            try:
                board = self._board(line)
                details = board.connect()
            except BaseException:
                line.close()
                raise
            self._open = (line, board)
        settings = self._settings
        turns_both = all(any(axis.limits) for axis in (settings.pan_deg, settings.tilt_deg))
        if turns_both and "gimbal" not in settings.model_fields_set:
            self._context.operator.tell(
                f"{line.label} pans and tilts, and its table does not say how it is built. It is "
                'driven as gimbal = "turntable-on-cradle". If the cradle stands on the turntable, '
                'write gimbal = "cradle-on-turntable", or poses with both angles are wrong.'
            )
        return DeviceInfo(self.route, details={**details, "homing": self._settings.homing})

    def home(self) -> Pose:
        home = self._settings.home_axes()
        with self._moving() as board:
            self._pose = None
            self._seated.clear()
            if self._settings.homing == "confirm":
                advice = board.release()
                self._context.operator.confirm(
                    f"Bring the stage to its home by hand: {describe(home)}. {advice}"
                )
                board.engage()
            else:
                if self._by_hand:
                    self._context.operator.confirm(f"Set {describe(home, self._by_hand)} by hand.")
                with self._halting(board):
                    board.home()
            machine = board.where()
            self._offsets = {name: self._offset(board, name, machine) for name in self._motors}
            self._pose = self._pose_of(machine, home)
            return self._limits.to_pose(self._pose)

    def move(self, pose: Pose) -> Pose:
        if reason := beyond_limits(pose, self.limits()):
            raise SettingsError(f"{self._context.name} was not moved: {reason}")
        goal = self._limits.to_axes(pose)
        with self._moving() as board:
            start = self._confirmed(board)
            legs = self._legs(board, start, goal)
            with self._halting(board):
                for leg in legs:
                    self._drive(board, leg)
                reached = self._confirmed(board)
            self._seated = set(self._motors)
            changes = {name: getattr(goal, name) - getattr(start, name) for name in self._by_hand}
            if by_hand := [name for name, change in changes.items() if abs(change) > _ROUNDING]:
                self._pose = None
                self._guide.place(goal, by_hand)
                self._pose = replace(reached, **{name: getattr(goal, name) for name in by_hand})
                reached = self._confirmed(board)
            return self._limits.to_pose(reached)

    def position(self) -> Pose | None:
        with self._turn:
            if self._open is None or self._pose is None:
                return None
            self._open[0].held = False
            try:
                return self._limits.to_pose(self._confirmed(self._open[1]))
            except PositionLost as error:
                self._context.operator.tell(str(error))
                return None

    def hold(self) -> None:
        """The moving thread does the stopping, so that two threads never talk to the board."""
        opened, mover = self._open, self._mover
        if opened is None or mover is None:
            return
        opened[0].held = True
        until_s = time.monotonic() + (0 if mover is threading.current_thread() else 0.5)
        while opened[0].held and self._mover is mover and time.monotonic() < until_s:
            time.sleep(0.005)

    def close(self) -> None:
        self.hold()
        locked = self._turn.acquire(timeout=self._settings.timeout_s)
        opened, self._open, self._pose = self._open, None, None
        if opened is not None:
            with suppress(OSError):
                opened[0].close()
        if locked:
            self._turn.release()

    @contextmanager
    def _moving(self) -> Iterator[Board]:
        with self._turn:
            if self._open is None:
                raise PositionLost(f"{self._context.name} is not open. Open and home it first.")
            line, board = self._open
            line.held, self._mover = False, threading.current_thread()
            try:
                yield board
            finally:
                self._mover = None

    @contextmanager
    def _halting(self, board: Board) -> Iterator[None]:
        """Whatever interrupts a motion, Ctrl-C included, leaves the motors at rest."""
        assert self._open is not None
        line = self._open[0]
        try:
            yield
        except BaseException as error:
            last, self._pose, self._mover = self._pose, None, None
            self._seated.clear()
            # A hold that was already on its way must not cut the halt short.
            line.deaf_to_holds, line.held = True, False
            try:
                with suppress(RigError):
                    wanted = isinstance(error, Stopped | KeyboardInterrupt)
                    if board.halt() and wanted and last is not None:
                        self._pose = self._pose_of(board.where(), last)
            finally:
                line.deaf_to_holds = False
            if isinstance(error, DeviceError):
                raise _lost(error) from error
            raise

    def _measure(self) -> Pose | None:
        pose = self._context.measure_pose() if self._context.measure_pose else None
        return pose and self._limits.to_axes(pose)

    def _offset(self, board: Board, name: str, machine: Coordinates) -> float:
        axis, letter = self._motors[name], str(self._motors[name].letter)
        offset = machine[letter] - axis.gain * axis.home if axis.offset is None else axis.offset
        found = (machine[letter] - offset) / axis.gain
        if abs(found - axis.home) > _HOME_TOLERANCE:
            raise SettingsError(
                f"{self._context.name}: homing ended at {letter}{machine[letter]:g}, which by the "
                f"offset is {name} = {found:g}, but home is {axis.home:g}. Correct one of the two."
            )
        if self._settings.homing == "switches":
            low, high = sorted(offset + axis.gain * end for end in axis.limits)
            board.check_room(letter, machine[letter], low, high)
        return offset

    def _pose_of(self, machine: Coordinates, others: Pose) -> Pose:
        values = {
            name: round((machine[str(axis.letter)] - self._offsets[name]) / axis.gain, 6) + 0.0
            for name, axis in self._motors.items()
        }
        return replace(others, **values)

    def _tolerance(self, board: Board, axis: Axis) -> float:
        """One step, in the pose's units."""
        resolution = board.resolution(str(axis.letter))
        return 0.05 if resolution is None else resolution / axis.scale

    def _confirmed(self, board: Board) -> Pose:
        """Ask the board, and lose the position unless it stands where it was sent."""
        expected = self._pose
        if expected is None:
            raise PositionLost(f"{self._context.name} does not know where it is. Home it first.")
        try:
            found = self._pose_of(board.where(), expected)
            for name, axis in self._motors.items():
                if abs(getattr(found, name) - getattr(expected, name)) > self._tolerance(
                    board, axis
                ):
                    raise DeviceError(
                        f"{self._context.name} reports {found}, but should be at {expected}. "
                        "It has rebooted, or cut the move short at a limit of its own."
                    )
        except DeviceError as error:
            self._pose = None
            raise _lost(error) from error
        self._pose = found
        return found

    def _legs(self, board: Board, start: Pose, goal: Pose) -> list[dict[str, float]]:
        """Against backlash, every axis ends its move coming from the side of its overshoot."""
        passing, ending = {}, {}
        for name, axis in self._motors.items():
            origin, target = getattr(start, name), getattr(goal, name)
            moves = abs(target - origin) > self._tolerance(board, axis)
            beyond = target + axis.overshoot
            reason = beyond_limits(replace(goal, **{name: beyond}), self._axis_limits)
            comes_from_far_enough = (origin - beyond) * axis.overshoot >= 0
            if not comes_from_far_enough and (moves or name not in self._seated):
                if reason is None:
                    passing[name] = beyond
                elif moves:
                    raise SettingsError(f"{self._context.name} has no room to overshoot: {reason}")
            if moves or name in passing:
                ending[name] = target
        if not passing:
            return [ending] if ending else []
        return [ending | passing, {name: ending[name] for name in passing}]

    def _drive(self, board: Board, leg: Mapping[str, float]) -> None:
        start = self._confirmed(board)
        goal, lengths, minutes = {}, [], 1e-9
        for name, value in leg.items():
            axis = self._motors[name]
            goal[str(axis.letter)] = self._offsets[name] + axis.gain * value
            lengths.append(abs(value - getattr(start, name)) * axis.scale)
            minutes = max(minutes, lengths[-1] / axis.feed_per_min)
        # The feed is along the whole path; the slowest axis decides it.
        board.go(goal, max(math.hypot(*lengths) / minutes, 0.1), minutes * 60)
        self._pose = replace(start, **leg)


def _lost(error: DeviceError) -> PositionLost:
    ending = "The position is unknown until the stage is homed."
    return PositionLost(str(error) if ending in str(error) else f"{error} {ending}")
