import pytest
from structlog.testing import capture_logs

from streamer.runtime.lifecycle import Runtime
from streamer.runtime.reload import Reloader
from streamer.settings.loading import Configuration
from streamer.settings.scopes import fold


class Followed:
    """A settings file behind a symlink, as a ConfigMap is mounted, and a runtime that follows it."""

    def __init__(self, folder):
        self.path = folder / "streamer.yaml"
        self.swap("cluster: a\npolicy: [settle: 1s]")
        configuration = Configuration({}, self.path, flags={"unprotect": ["Job"]})
        self.runtime = Runtime(configuration.settings)
        self.reloader = Reloader(configuration, self.runtime.update, self.runtime.registry)
        self.settles = []
        self.runtime.on_reload(lambda settings: self.settles.append(fold(settings.policy).settle))

    def swap(self, text):
        target = self.path.with_name(f"version-{len(list(self.path.parent.iterdir()))}")
        self.path.unlink(missing_ok=True)
        self.path.symlink_to(target)
        if text is not None:
            target.write_text(text)

    def poll(self, times=5):
        with capture_logs() as lines:
            for _ in range(times):
                self.reloader.poll()
        return lines

    @property
    def valid(self):
        return self.runtime.registry.get_sample_value("streamer_settings_valid")


@pytest.fixture
def followed(tmp_path):
    return Followed(tmp_path)


def test_a_change_is_applied_once_and_flags_still_win(followed):
    assert followed.poll() == []
    followed.swap("cluster: a\npolicy: [{settle: 2s, protections: {Job: true}}]")
    assert [line["changed"] for line in followed.poll()] == [["policy"]]
    assert followed.settles == [2]
    assert "Job" not in fold(followed.runtime.settings.policy).protections


@pytest.mark.parametrize(
    ("text", "cause"),
    [("policy: [setle: 2s]", "did you mean settle"), ("policy: [", "not valid YAML"), ("", "empty"), (None, "No such")],
)
def test_a_bad_file_keeps_the_old_settings_and_says_so_once(followed, text, cause):
    followed.swap(text)
    [line] = followed.poll()
    assert cause in line["cause"]
    assert (followed.settles, followed.valid) == ([], 0)
    followed.swap("cluster: a\npolicy: [settle: 3s]")
    followed.poll()
    assert (followed.settles, followed.valid) == ([3], 1)


def test_a_file_caught_half_written_is_not_applied(followed):
    followed.swap("cluster: a\n")
    followed.poll(1)
    followed.swap("cluster: a\npolicy: [settle: 2s]")
    followed.poll()
    assert followed.settles == [2]


def test_other_settings_wait_for_a_restart(followed):
    followed.swap("cluster: b\ntimings: {lease: 1s}\npolicy: [settle: 2s]")
    assert followed.poll()[-1]["settings"] == ["cluster", "timings"]
    assert (followed.runtime.settings.cluster, followed.settles) == ("a", [2])
