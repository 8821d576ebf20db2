"""Keeps plain evictions working for an evictor whose image is newer than its RBAC."""

import contextlib
from collections.abc import Iterator

import structlog

from streamer.kube.api import ApiError

logger = structlog.get_logger()


class OptionalChecks:
    """Skips a check that needs a permission which the first release did not ask for, and logs that once.

    Only a check that repeats one of the processor's may be optional. The kill switch and the ceilings never are.
    """

    def __init__(self) -> None:
        self._logged: set[tuple[str, str]] = set()

    @contextlib.contextmanager
    def skip_if_forbidden(self, check: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if not error.lacks_permission:
                raise
            if (check, error.call.kind) not in self._logged:
                self._logged.add((check, error.call.kind))
                logger.warning(f"evicting without the check of {check}", cause=str(error))
