"""Errors that a user can act on."""


class StreamerError(Exception):
    """Its text is one line that names the cause and, where there is one, the fix. It is shown without a traceback."""


class TransientError(StreamerError):
    """A failure that may pass, so the same call is worth trying again."""
