import pytest

from tests.support.driving import Driver


@pytest.fixture(params=[False, True], ids=["running on", "restarted"])
def perhaps_restart(request):
    return Driver.restart if request.param else lambda driver: None
