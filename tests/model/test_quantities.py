import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.model.quantities import MAX_AMOUNT, format_quantity, parse_nanos, parse_quantity


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "250m", 250),
        ("cpu", "0.1", 100),
        ("cpu", ".5", 500),
        ("cpu", "2.", 2000),
        ("cpu", "1n", 1),
        ("cpu", "1500u", 2),
        ("memory", "1.5Gi", 3 << 29),
        ("memory", "8e9", 8 * 10**9),
        ("memory", "1E3", 1000),
        ("memory", "1E", 10**18),
        ("memory", "+1k", 1000),
        ("memory", "1001m", 2),
        ("memory", "9007199254740993", 2**53 + 1),
        ("memory", "1e999999999999", MAX_AMOUNT),
        ("memory", "1e-999999999999", 1),
        ("cpu", "8Ei", MAX_AMOUNT),
    ],
)
def test_parses_exactly_and_rounds_up(resource, text, amount):
    assert parse_quantity(resource, text) == amount


@pytest.mark.parametrize("text", ["", ".", "Gi", "1K", "1GB", "1 Gi", "1_000", "1,5", "1e", "١", "NaN", "9" * 5000])  # noqa: RUF001
def test_refuses_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_nanos(text)


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 1000, "1"),
        ("cpu", 250, "250m"),
        ("memory", 128 << 20, "128Mi"),
        ("memory", 10**9, "1G"),
        ("memory", 1025, "1025"),
        ("memory", 0, "0"),
        ("example.com/gpu", 1024, "1024"),
    ],
)
def test_formats_as_people_write(resource, amount, text):
    assert format_quantity(resource, amount) == text


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**20), st.sampled_from([1, 1000, 1024, 10**9, 2**40])
)
def test_formatting_loses_nothing(resource, count, unit):
    assert parse_quantity(resource, format_quantity(resource, count * unit)) == count * unit
