import json
from datetime import UTC, datetime

from streamer.cli.views.live import LivePrinter
from streamer.model.records import Landing, Result, Violation

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
REFUSED = Result(eviction="e1", cluster="eu", pod="shop/web-0", outcome="Refused", message="\x1b[31mno\nway")


def test_json_lines_hold_the_record_and_its_type(capsys):
    LivePrinter("json").show(REFUSED)
    (line,) = capsys.readouterr().out.splitlines()
    assert json.loads(line).items() >= {"type": "result", "eviction": "e1", "message": REFUSED.message}.items()


def test_lines_for_people_pass_on_no_escape_code(capsys):
    printer = LivePrinter("table")
    printer.show(REFUSED, NOON)
    printer.show(Landing(eviction="e1", cluster="eu", pod="shop/web-3", node="n3", helped=True), NOON)
    printer.show(Landing(eviction="e2", cluster="eu", pod=None, node=None, helped=False), NOON)
    printer.show(Landing(eviction="e3", cluster="eu", pod=None, node=None, helped=True), NOON)
    assert capsys.readouterr().out.splitlines() == [
        r"12:00:00 result    Refused shop/web-0: \x1b[31mno\nway",
        "12:00:00 landing   shop/web-3 on n3: it helped",
        "12:00:00 landing   no replacement appeared after eviction e2",
        "12:00:00 landing   eviction e3 removed its pod: it helped",
    ]


def test_a_violation_that_is_gone_is_not_shown_as_repaired(capsys):
    names = {"id": "v1", "cluster": "eu", "rule": "NodeAffinity", "namespace": "shop", "workload": "Deployment/web"}
    rest = {"pods": [], "pod_count": 0, "message": "", "blocked": None, "blocked_detail": None, "since": NOON}
    LivePrinter("table").show(Violation(state="resolved", resolution="Gone", **names, **rest), NOON)
    first, second = capsys.readouterr().out.splitlines()
    assert first == "12:00:00 resolved  NodeAffinity shop Deployment/web: Gone"
    assert "not repaired: its pods died" in second
