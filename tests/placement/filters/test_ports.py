import pytest

from streamer.model.pod import HostPort
from tests.placement.scenarios import refused, unbound
from tests.support.building import node, replicas


@pytest.mark.parametrize(
    ("taken", "wanted", "clash"),
    [
        (HostPort(80), HostPort(80), True),
        (HostPort(80), HostPort(81), False),
        (HostPort(53, "UDP"), HostPort(53), False),
        (HostPort(80, ip="10.0.0.1"), HostPort(80), True),
        (HostPort(80, ip="10.0.0.1"), HostPort(80, ip="10.0.0.1"), True),
        (HostPort(80, ip="10.0.0.1"), HostPort(80, ip="10.0.0.2"), False),
        (HostPort(80, ip="::"), HostPort(80, ip="10.0.0.1"), False),
    ],
)
def test_host_ports_clash_by_number_protocol_and_address(taken, wanted, clash):
    objects = [node("n1"), node("n2"), *replicas("proxy", "n1", ports=(taken,)), *unbound(ports=(wanted,))]
    assert refused(*objects) == ({"n1": ["HostPorts"]} if clash else {})
