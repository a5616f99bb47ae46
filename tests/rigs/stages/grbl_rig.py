"""A GRBL stage on a fake board, for the tests of that driver."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from rigs.pose import Pose
from rigs.stages.grbl import GrblStage
from tests.rigs.fake_grbl import FakeGrbl
from tests.rigs.stages.build_stage import build_stage
from tests.rigs.waiting import until

PAN = {"letter": "X", "limits": [-70, 70]}
SLIDE = {"letter": "Y", "limits": [25, 60], "home": 30, "direction": -1}
SWITCHES = {"homing": "switches", "pan_deg": PAN | {"home": 70}, "distance_cm": 30}
GOAL = Pose(-30, 0, 40)


@pytest.fixture(name="rig")
def grbl_rig():
    """Makes a board and its stage. No test may leave the board unlocked or reconfigured."""
    boards = []
    with ExitStack() as stack:

        def make(board=None, *, ready=True, operator=None, **settings):
            board = board or FakeGrbl()
            if board not in boards:
                boards.append(stack.enter_context(board))
            usual = {"port": board.port, "boot_s": 0, "pan_deg": PAN, "distance_cm": SLIDE}
            return board, build_stage(stack, GrblStage, usual | settings, operator, ready)

        yield make
    for board in boards:
        assert not [line for line in board.lines if "$X" in line or "=" in line]
        assert b"\r" not in board.received


def moving(board, stage, goal=GOAL):
    """A move that is under way, and slow enough never to end."""
    board.speed = 0.1
    move = ThreadPoolExecutor(1).submit(stage.move, goal)
    until(lambda: board.true["X"] != 0 or move.done())
    return move
