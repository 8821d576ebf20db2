import pytest

from streamer.model.labels import ZONE
from tests.rules.scenarios import message, two_zones, violating
from tests.support.building import check, moves, term
from tests.support.scenarios import HARD


@pytest.mark.parametrize(
    ("on", "wanted", "pods"),
    [
        (("a1", "b1"), term("db"), ["web-0"]),
        (("a1", "b1"), term("gone"), ["web-0", "web-1"]),
        (("a1",), term("web"), []),
        (("a1", "a2"), term("web", ZONE), []),
        (("a1", "a2", "b1"), term("web", ZONE), ["web-2"]),
    ],
)
def test_a_pod_needs_a_match_in_its_domain_unless_it_is_the_only_one_of_its_kind(on, wanted, pods):
    assert violating("PodAffinity", *two_zones(*on, affinity=(wanted,))) == pods


def test_the_pod_follows_the_pod_that_it_needs():
    objects = two_zones("a1", affinity=(term("db"),))
    assert "such pods run in b1" in message("PodAffinity", *objects)
    assert moves(check(objects, **HARD)) == [("web-0", "b1")]
