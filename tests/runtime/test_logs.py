import json
import os
import pty
import subprocess
import sys

SCRIPT = r"""
import logging, structlog
from streamer.runtime.logs import set_up_logs
set_up_logs("debug")
structlog.get_logger().info("ours", pod="a\x1b]0;title\x07\nb")
for n in range(100):
    logging.getLogger("library").error("theirs %s", "\x1b]0;title\x07")
logging.getLogger("library").debug("a request with its token")
try:
    raise ValueError("\x1b]0;title\x07")
except ValueError:
    structlog.get_logger().exception("failed")
"""


def test_off_a_terminal_every_line_is_json_on_stderr():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    ours, theirs, failed = map(json.loads, done.stderr.splitlines())
    assert done.stdout == ""
    assert (ours["level"], ours["pod"]) == ("info", "a\x1b]0;title\x07\nb")
    assert (theirs["level"], theirs["logger"]) == ("error", "library")
    assert "ValueError" in failed["exception"]


def test_aiokafkas_warnings_become_one_debug_line_and_its_own_debug_lines_are_dropped():
    script = """
import logging
from streamer.runtime.logs import set_up_logs
set_up_logs("debug")
for n in range(100):
    logging.getLogger("aiokafka.conn").error("no broker %s", n)
logging.getLogger("aiokafka.conn").debug("a request with its password")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    [line] = map(json.loads, done.stderr.splitlines())
    assert (line["level"], line["event"], line["said"]) == ("debug", "aiokafka", "no broker 0")


def test_a_terminal_gets_no_escape_codes_from_the_text():
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", SCRIPT], stderr=theirs, check=True)
    os.write(theirs, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert shown.count(rb"\x1b]0;title\x07") == 3
    assert b"\x1b]" not in shown
    assert b'{"' not in shown
