"""The errors of a bench, grouped by how the controller handles them."""


class RigError(Exception):
    """Base of this package's errors. The text is written for the user."""


class SettingsError(RigError):
    """A file or setting is wrong. Trying again cannot help."""


class DeviceError(RigError):
    """A device failed. The controller may reopen it and try again."""


class DeviceTimeout(DeviceError):
    """A device missed its deadline."""


class PositionLost(DeviceError):
    """The stage's position is unknown. The run stops; only homing restores it."""


class Stopped(RigError):
    """The operator asked to stop, or was needed and is not there."""
