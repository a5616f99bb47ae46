"""Which gimbal a bench has, for working out where its mounts hold their lenses."""

from lab.bench.station import open_station
from rigs.bench import Bench
from rigs.gimbal import DEFAULT_GIMBAL, Gimbal


def gimbal_for_mounts(bench: Bench) -> Gimbal:
    """Ask the stage, which may be behind an agent, if any mount lies off the camera's axis.

    For other mounts both gimbals give the same poses. No device is opened.
    """
    if not any(any(camera.offset_cm[:2]) for camera in bench.cameras.values()):
        return DEFAULT_GIMBAL
    with open_station(bench) as station:
        return station.stage.limits().gimbal
