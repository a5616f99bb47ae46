"""The controller's own error."""


class LabError(Exception):
    """A request cannot be carried out as given. The text names the cause and the cure."""
