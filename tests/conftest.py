"""Fixtures for the real servers; tests/support/stack/__init__.py says how to use them."""

import pytest

from tests.support.stack.control_plane import ControlPlane
from tests.support.stack.kafka import Kafka
from tests.support.stack.runner import Runner
from tests.support.stack.secure_kafka import SecureKafka

SERVER_FIXTURES = {"kafka", "secure_kafka", "control_plane", "second_control_plane"}
SLOWEST_FOLDERS = {"stories", "faults", "deployment"}
LOG_LINES_SHOWN = 60


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.stack)
    # The slow files go first, so that the quick ones fill the workers' gaps at the end.
    slow = {item.path for item in items if item.get_closest_marker("stack")}
    items.sort(key=lambda item: (item.path not in slow, item.path.parent.name not in SLOWEST_FOLDERS))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    runner = getattr(item, "funcargs", None) and item.funcargs.get("streamer")
    if report.failed and isinstance(runner, Runner):
        for process in runner.processes:
            state = "running" if process.running else f"exit {process.returncode}"
            report.sections.append((f"streamer {process.name} ({state})", process.tail(LOG_LINES_SHOWN)))
    return report


@pytest.fixture(scope="session")
def kafka():
    with Kafka() as server:
        yield server


@pytest.fixture(scope="session")
def secure_kafka():
    with SecureKafka() as server:
        yield server


@pytest.fixture(scope="session")
def control_plane():
    with ControlPlane() as server:
        yield server


@pytest.fixture(scope="session")
def second_control_plane():
    with ControlPlane() as server:
        yield server


@pytest.fixture
def broker(kafka):
    kafka.reset()
    return kafka


@pytest.fixture
def secure_broker(secure_kafka):
    secure_kafka.reset()
    return secure_kafka


@pytest.fixture
def cluster(control_plane):
    control_plane.reset()
    return control_plane


@pytest.fixture
def second_cluster(second_control_plane):
    second_control_plane.reset()
    return second_control_plane


@pytest.fixture
def streamer(tmp_path_factory):
    with Runner(tmp_path_factory.mktemp("streamer")) as runner:
        yield runner
