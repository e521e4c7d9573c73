"""The errors that a user can act on."""


class DropqueueError(Exception):
    """Carries a one-line message that names the cause. Commands print it without a traceback."""
