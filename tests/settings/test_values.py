import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.model.labels import matches
from streamer.settings.values import (
    MAX_DURATION,
    check_brokers,
    check_cluster_name,
    format_duration,
    parse_duration,
    parse_label_query,
    parse_listen,
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("0s", 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("2d", 172800), ("250ms", 0.25), (" 5 m", 300)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("30", "has no unit; write 30s for seconds or 30m for minutes"),
        ("9" * 400 + "h", "too long"),
        *[(text, "not a duration") for text in ("", "-5s", "1h30", "5M", "5min", "1,5h", "22:00", "nan", "1e3s")],
    ],
)
def test_bad_durations(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0s"), (-3, "0s"), (0.25, "250ms"), (60, "1m"), (61.5, "1m1.5s"), (90000, "1d1h")]
)
def test_formatted_durations(seconds, text):
    assert format_duration(seconds) == text


@seeded
@given(st.integers(0, MAX_DURATION * 1000))
def test_a_formatted_duration_reads_back(milliseconds):
    assert round(parse_duration(format_duration(milliseconds / 1000)) * 1000) == milliseconds


@pytest.mark.parametrize(
    ("text", "selected"),
    [
        ("", True),
        ("app=web", True),
        ("app == web , example.com/tier!=db", True),
        ("app in (api, web),!canary", True),
        ("app notin(web)", False),
        ("absent notin (x),absent!=y", True),
        ("absent", False),
        ("app=", False),
        ("empty=", True),
        ("rank>2,rank<4", True),
        ("rank>3", False),
    ],
)
def test_label_queries(text, selected):
    labels = {"app": "web", "example.com/tier": "front", "empty": "", "rank": "3"}
    assert matches(parse_label_query(text).selector, labels) is selected


@pytest.mark.parametrize(
    "text",
    ["app: web", "app=web,", ",a", "a=b=c", "a in b", "a in (b", "ain(b)", "!a=b", "a>x", "a=b c", "A.io/b", "a=w*"],
)
def test_bad_label_queries(text):
    with pytest.raises(ValueError, match=r"label|whole number"):
        parse_label_query(text)


def test_label_queries_are_equal_by_meaning():
    assert len({parse_label_query("a=1,b in (y,x)"), parse_label_query("b in (x, y), a==1")}) == 1
    assert parse_label_query("a=1") != parse_label_query("a!=1")


@seeded
@given(st.lists(st.sampled_from(["a", "b/c", "1", " ", ",", "!", "=", "!=", ">", " in ", " notin ", "(", ")", "\n"])))
def test_any_label_query_is_refused_or_reads_back(pieces):
    try:
        query = parse_label_query("".join(pieces))
    except ValueError:
        return
    assert parse_label_query(",".join(map(str, query.selector))) == query


@pytest.mark.parametrize("name", ["", "a.b", "a b", "a\n", "é", "a" * 129])
def test_bad_cluster_names(name):
    with pytest.raises(ValueError, match="1 to 128"):
        check_cluster_name(name)


def test_addresses():
    assert parse_listen(":80") == (None, 80)
    assert parse_listen("[::1]:80") == ("::1", 80)
    assert check_brokers("a:1, b,[::1]:2") == "a:1,b,[::1]:2"
    for text in ("8080", "a:99999", "http://a:1"):
        with pytest.raises(ValueError, match="HOST:PORT"):
            parse_listen(text)


def test_a_password_in_a_broker_address_is_not_repeated():
    with pytest.raises(ValueError, match="HOST:PORT") as caught:
        check_brokers("kafka://me:hun,ter2@a:1")
    assert not re.search("hun|ter2", str(caught.value))
