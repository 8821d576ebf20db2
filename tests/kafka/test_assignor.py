from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.kafka.assignor import assign_evenly, assign_visible

NAMES = st.sets(st.sampled_from([f"t{number}" for number in range(15)]))


@settings(derandomize=True, deadline=None)
@given(NAMES, st.dictionaries(st.sampled_from("abcde"), NAMES, min_size=1))
def test_any_claims_give_an_even_partition_that_then_stays(topics, claims):
    shares = assign_evenly(topics, claims)
    sizes = [len(share) for share in shares.values()]
    assert sorted(topic for share in shares.values() for topic in share) == sorted(topics)
    assert max(sizes) - min(sizes) <= 1
    assert assign_evenly(topics, shares) == {member: sorted(share) for member, share in shares.items()}


def test_a_third_member_moves_a_third():
    topics = [f"t{number}" for number in range(100)]
    before = assign_evenly(topics, {"b": [], "c": []})
    after = assign_evenly(topics, {**before, "a": []})
    assert len(after["a"]) == 33
    assert all(set(after[member]) <= set(before[member]) for member in "bc")


def test_a_member_is_given_only_what_it_stands_for():
    shares = assign_visible({"a": ["x"], "b": ["y", "z"]}, {"a": ["y"], "b": []})
    assert shares == {"a": ["x"], "b": ["y", "z"]}
