"""The controller's own errors."""


class LabError(Exception):
    """A request cannot be carried out as given. The text names the cause and the cure."""


class MethodNotFound(LabError):
    """A method's file, folder or package is not on this computer."""
