import json
from datetime import UTC, datetime

from streamer.cli.live import LivePrinter
from streamer.model.records import Landing, Result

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
    assert capsys.readouterr().out.splitlines() == [
        r"12:00:00 result    Refused shop/web-0: \x1b[31mno\nway",
        "12:00:00 landing   shop/web-3 on n3: it helped",
        "12:00:00 landing   no replacement appeared after eviction e2",
    ]
