import msgspec
import pytest
from msgspec.structs import replace

from tests.engine.scenarios import ONLY, stacked
from tests.support.building import node
from tests.support.driving import Driver


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (b"Pod/shop/web-0", b"{"),
        (b"Pod/shop/web-0", b'{"name": 1}'),
        (b"Pod/shop/web-0", b'{"name": "\xff"}'),
        (b"Node//n1", msgspec.json.encode(node("other"))),
        (b"Node/shop/n1", msgspec.json.encode(replace(node("n1"), namespace="shop"))),
        (b"\xff", b"{}"),
        (b"Heartbeat//informer", b"[]"),
    ],
)
def test_an_unreadable_record_is_reported_and_changes_nothing(key, value):
    driver = Driver(stacked(), **ONLY)
    assert not driver.engine.apply_event(key, value, driver.now)
    driver.advance()
    assert (len(driver.published), driver.status().pods, driver.status().nodes) == (1, 2, 1)
